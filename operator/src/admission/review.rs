//! The verdict on one AdmissionReview, by the same checks that the reconcilers make. No I/O.

use kube::api::DynamicObject;
use lockrise_api::FieldError;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fleet;
use crate::kinds::Kind;
use crate::rollout::Desired;
use crate::settings::Settings;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    uid: String,
    pub kind: GroupVersionKind,
    object: DynamicObject,
    old_object: Option<DynamicObject>,
}

#[derive(Deserialize)]
pub struct GroupVersionKind {
    pub kind: Kind,
}

/// `None` for anything but the creation or update of one of our kinds.
pub fn parse(body: &[u8]) -> Option<Request> {
    #[derive(Deserialize)]
    struct Review {
        request: Request,
    }
    serde_json::from_slice::<Review>(body).ok().map(|review| review.request)
}

impl Request {
    pub fn judge(&self, settings: &Settings) -> Result<(), FieldError> {
        let spec = &self.object.data["spec"];
        // A bad spec may have been stored during an outage. It must still be possible to abort or delete it.
        if self.old_object.as_ref().is_some_and(|old| old.data["spec"] == *spec) {
            return Ok(());
        }
        match self.kind.kind {
            Kind::ClusterPipeline => Desired::validate(spec).map(drop).map_err(|problem| problem.error),
            Kind::Fleet => fleet::check(&self.object, settings),
        }
    }

    pub fn answer(&self, verdict: Result<(), FieldError>) -> Value {
        let mut response = json!({"uid": self.uid, "allowed": verdict.is_ok()});
        if let Err(error) = verdict {
            response["status"] = json!({"code": 400, "reason": "BadRequest", "message": error.to_string()});
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}

#[cfg(test)]
#[path = "review_tests.rs"]
mod tests;

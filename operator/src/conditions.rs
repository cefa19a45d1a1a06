//! Turns one verdict into the three conditions that kstatus reads, of which exactly one is ever True.

use lockrise_api::status::{Condition, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Ready,
    /// It gets there by itself, or with a promotion.
    Reconciling,
    /// Someone must act.
    Stalled,
}

const TYPES: [(Health, &str); 3] =
    [(Health::Ready, "Ready"), (Health::Reconciling, "Reconciling"), (Health::Stalled, "Stalled")];

pub struct Summary {
    pub health: Health,
    pub reason: String,
    pub message: String,
}

impl Summary {
    pub fn new(health: Health, reason: &str, message: String) -> Self {
        Self { health, reason: reason.to_owned(), message }
    }
}

pub fn from_summary(summary: &Summary, before: &[Condition], generation: i64, now: Timestamp) -> Vec<Condition> {
    let condition = |(health, name): (Health, &str)| {
        let holds = health == summary.health;
        let unchanged = before.iter().find(|old| old.r#type == name && old.is_true() == holds);
        Condition {
            r#type: name.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            reason: summary.reason.clone(),
            message: if holds || health == Health::Ready { summary.message.clone() } else { String::new() },
            observed_generation: generation,
            last_transition_time: unchanged.map_or(now, |old| old.last_transition_time),
        }
    };
    TYPES.map(condition).into()
}

pub fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.r#type == "Ready" && condition.is_true())
}

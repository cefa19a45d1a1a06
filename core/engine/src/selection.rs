//! Which logs a revision reads.

use std::path::Path;
use std::sync::Arc;

use lockrise_api::{FieldError, Labels, PodMatch, SourceKind};

use crate::{FileSet, Recipe};

/// What sources can ask about a container.
#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// `None` when unknown. Nothing is then selected on the strength of a label that may be there.
    pub namespace_labels: Option<&'a Labels>,
    pub pod_labels: Option<&'a Labels>,
    pub opted_out: bool,
    pub is_agent: bool,
}

/// A log that a source may select.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Container(Container<'a>),
    File(&'a Path),
}

#[derive(Clone, Debug)]
pub enum Choice {
    /// By the first source that selects it.
    Selected(Arc<Recipe>),
    NotSelected,
    /// The answer depends on labels that are unknown.
    Unknown,
}

#[derive(Debug)]
pub struct Selection(pub(crate) Vec<(Rule, Arc<Recipe>)>);

#[derive(Debug)]
pub(crate) enum Rule {
    Pods { include: PodMatch, exclude: Vec<PodMatch>, include_agents: bool },
    Files(FileSet),
}

impl Container<'_> {
    /// Whether it is in one of `sets`. `None` when that depends on labels that are unknown.
    pub fn is_among(self, sets: &[PodMatch]) -> Option<bool> {
        any(sets.iter().map(|set| matches(set, self)))
    }
}

impl Choice {
    pub fn recipe(&self) -> Option<&Arc<Recipe>> {
        match self {
            Self::Selected(recipe) => Some(recipe),
            Self::NotSelected | Self::Unknown => None,
        }
    }

    /// `None` when unknown.
    pub fn is_selected(&self) -> Option<bool> {
        (!matches!(self, Self::Unknown)).then(|| self.recipe().is_some())
    }
}

impl Selection {
    pub fn choose(&self, subject: Subject<'_>) -> Choice {
        let mut choice = Choice::NotSelected;
        for (rule, recipe) in &self.0 {
            match rule.selects(subject) {
                Some(true) => return Choice::Selected(recipe.clone()),
                Some(false) => {}
                None => choice = Choice::Unknown,
            }
        }
        choice
    }

    pub fn file_sets(&self) -> impl Iterator<Item = &FileSet> {
        self.0.iter().filter_map(|(rule, _)| if let Rule::Files(set) = rule { Some(set) } else { None })
    }

    pub fn recipes(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.0.iter().map(|(_, recipe)| recipe)
    }

    /// Whether any source looks at labels.
    pub fn uses_labels(&self) -> bool {
        let looks = |set: &PodMatch| !set.selector.is_empty() || !set.namespace_selector.is_empty();
        self.0.iter().any(|(rule, _)| match rule {
            Rule::Pods { include, exclude, .. } => looks(include) || exclude.iter().any(looks),
            Rule::Files(_) => false,
        })
    }
}

impl Rule {
    pub fn compile(source: SourceKind<'_>, path: &str) -> Result<Self, FieldError> {
        Ok(match source {
            SourceKind::Files(files) => Self::Files(FileSet::compile(files, path)?),
            SourceKind::PodLogs(pods) => Self::Pods {
                include: pods.included(),
                exclude: pods.exclude.clone(),
                include_agents: pods.include_agents,
            },
        })
    }

    fn selects(&self, subject: Subject<'_>) -> Option<bool> {
        match (self, subject) {
            (Self::Files(set), Subject::File(path)) => Some(set.matches(path)),
            (Self::Pods { include, exclude, include_agents }, Subject::Container(container)) => {
                let excluded = container.is_among(exclude);
                let allowed = !container.opted_out && (*include_agents || !container.is_agent);
                all([Some(allowed), matches(include, container), excluded.map(|excluded| !excluded)])
            }
            _ => Some(false),
        }
    }
}

pub(crate) fn matches(set: &PodMatch, container: Container<'_>) -> Option<bool> {
    let named = |names: &[String], name| Some(names.is_empty() || names.iter().any(|listed| listed == name));
    let labelled = |selector: &lockrise_api::LabelSelector, labels: Option<&Labels>| {
        if selector.is_empty() { Some(true) } else { labels.map(|labels| selector.matches(labels)) }
    };
    all([
        named(&set.namespaces, container.namespace),
        named(&set.containers, container.name),
        labelled(&set.namespace_selector, container.namespace_labels),
        labelled(&set.selector, container.pod_labels),
    ])
}

/// "Or" over answers that may be unknown. One true answer settles it.
#[inline]
pub(crate) fn any(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for answer in answers {
        match answer {
            Some(true) => return Some(true),
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// "And" over answers that may be unknown. One false answer settles it.
#[inline]
pub(crate) fn all(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(answers.into_iter().map(|answer| answer.map(|holds| !holds))).map(|fails| !fails)
}

#[cfg(test)]
#[path = "selection_tests.rs"]
mod tests;

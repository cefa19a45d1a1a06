//! Which containers' logs a revision reads.

use lockrise_api::{Labels, PodMatch, Source};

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

#[derive(Debug)]
pub struct Selection(Vec<Rule>);

#[derive(Debug)]
struct Rule {
    include: PodMatch,
    exclude: Vec<PodMatch>,
    include_agents: bool,
}

impl Selection {
    pub(crate) fn new(sources: &[Source]) -> Self {
        let rule = |Source { pod_logs }: &Source| Rule {
            include: pod_logs.included(),
            exclude: pod_logs.exclude.clone(),
            include_agents: pod_logs.include_agents,
        };
        Self(sources.iter().map(rule).collect())
    }

    /// `None` when the answer depends on labels that are unknown.
    pub fn selects(&self, container: Container<'_>) -> Option<bool> {
        if container.opted_out {
            return Some(false);
        }
        any(self.0.iter().map(|rule| {
            let excluded = any(rule.exclude.iter().map(|exclusion| matches(exclusion, container)));
            let allowed = rule.include_agents || !container.is_agent;
            all([Some(allowed), matches(&rule.include, container), excluded.map(|excluded| !excluded)])
        }))
    }

    /// Whether any source looks at labels.
    pub fn uses_labels(&self) -> bool {
        let mut sets = self.0.iter().flat_map(|rule| rule.exclude.iter().chain([&rule.include]));
        sets.any(|set| !set.selector.is_empty() || !set.namespace_selector.is_empty())
    }
}

fn matches(set: &PodMatch, container: Container<'_>) -> Option<bool> {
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

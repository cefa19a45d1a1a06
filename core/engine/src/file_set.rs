//! The paths that a `files` source selects.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use lockrise_api::{FieldError, Files};

#[derive(Clone, Debug)]
pub struct FileSet {
    globs: [Vec<String>; 2],
    included: GlobSet,
    excluded: GlobSet,
}

impl PartialEq for FileSet {
    fn eq(&self, other: &Self) -> bool {
        self.globs == other.globs
    }
}

impl FileSet {
    pub(crate) fn compile(files: &Files, path: &str) -> Result<Self, FieldError> {
        let globs =
            [&files.include, &files.exclude].map(|globs| globs.iter().map(|glob| absolute(glob)).collect::<Vec<_>>());
        let included = compile(&globs[0], &format!("{path}.include"))?;
        Ok(Self { included, excluded: compile(&globs[1], &format!("{path}.exclude"))?, globs })
    }

    pub fn include(&self) -> &[String] {
        &self.globs[0]
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.included.is_match(path) && !self.excludes(path)
    }

    pub fn excludes(&self, path: &Path) -> bool {
        self.excluded.is_match(path)
    }
}

/// Without doubled slashes and `.`, which no listed path has. A relative glob matches at any depth.
fn absolute(glob: &str) -> String {
    let parts = glob.split('/').filter(|part| !matches!(*part, "" | "."));
    let start = if glob.starts_with('/') { "" } else { "/**" };
    parts.fold(start.to_owned(), |path, part| path + "/" + part)
}

fn compile(globs: &[String], path: &str) -> Result<GlobSet, FieldError> {
    let mut set = GlobSetBuilder::new();
    for (index, glob) in globs.iter().enumerate() {
        let glob = GlobBuilder::new(glob).literal_separator(true).build();
        set.add(glob.map_err(|error| FieldError::new(format!("{path}[{index}]"), error.kind().to_string()))?);
    }
    set.build().map_err(|error| FieldError::new(path, error.kind().to_string()))
}

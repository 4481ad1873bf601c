//! Runs scenario files against a real node on an in-memory store and a virtual clock.

mod case;
mod clock;
mod compare;
mod runner;

use std::path::{Path, PathBuf};

use tassel_engine::source::Source;

use crate::node::Builder;

/// A scenario file.
pub struct File {
    source: Source,
    /// What the cases' paths start from.
    directory: PathBuf,
    cases: Vec<case::Case>,
}

/// One case of a [`File`].
pub struct Scenario<'a> {
    file: &'a File,
    case: &'a case::Case,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, String> {
        let source = read_source(path)?;
        let cases = case::read_cases(&source).map_err(|diagnostics| diagnostics.to_string())?;
        Ok(Self { source, directory: path.parent().unwrap_or(path).to_owned(), cases })
    }

    pub fn cases(&self) -> impl Iterator<Item = Scenario<'_>> {
        self.cases.iter().map(|case| Scenario { file: self, case })
    }
}

impl Scenario<'_> {
    pub fn name(&self) -> &str {
        &self.case.name
    }

    pub fn line(&self) -> u32 {
        self.file.source.line(self.case.span)
    }

    /// Fails with what differs from the expectations. `configure` can register custom activities and
    /// services. The case has a tokio runtime of its own, so call this outside of any.
    pub fn run(&self, configure: impl Fn(Builder) -> Builder) -> Result<(), Vec<String>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.map_err(|error| vec![error.to_string()])?;
        runtime.block_on(runner::run_case(self.case, &self.file.source, &self.file.directory, &configure))
    }
}

fn read_source(path: &Path) -> Result<Source, String> {
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(Source::new(&path.display().to_string(), &text))
}

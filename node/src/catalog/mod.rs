//! Deployed definitions, each compiled once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use tassel_engine::source::{Source, did_you_mean};
use tassel_engine::{Program, ProgramLookup, Registry, Time};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::model::{Code, Error, Result, WorkflowName, catch_panic};
use crate::store::{ControlStore, Definition, StoreResult};

/// How many superseded versions stay compiled.
const OLDER_VERSIONS: usize = 256;
const QUICK_CHECK_BYTES: usize = 16 << 10;

pub(crate) struct Catalog {
    store: Arc<dyn ControlStore>,
    pub registry: Registry,
    versions: RwLock<Versions>,
    /// Held while a large definition is compiled, which takes seconds and much memory.
    compiling: Arc<Mutex<()>>,
}

#[derive(Default)]
struct Versions {
    serial: u64,
    newest: BTreeMap<WorkflowName, Arc<Version>>,
    older: hashlink::LinkedHashMap<(WorkflowName, u32), Arc<Version>>,
}

pub(crate) struct Version {
    pub definition: Definition,
    program: OnceLock<Result<Arc<Program>>>,
    /// Whether another thread has been asked to compile it.
    is_compiling: AtomicBool,
}

impl Version {
    fn new(definition: Definition) -> Arc<Self> {
        Arc::new(Self { definition, program: OnceLock::new(), is_compiling: AtomicBool::new(false) })
    }

    fn is_ready(&self) -> bool {
        self.program.get().is_some() || self.definition.text.len() <= QUICK_CHECK_BYTES
    }

    fn get_program(&self, registry: &Registry) -> Result<Arc<Program>> {
        let Definition { name, version, text, .. } = &self.definition;
        let compile = || {
            let compiled = catch_panic(|| Program::compile(&Source::new(name, text), registry))?;
            compiled.map(Arc::new).map_err(|diagnostics| {
                let message = format!("this node cannot run `{name}` version {version}:\n{diagnostics}");
                // It was valid when it was deployed, so it needs either an extension or a newer node.
                Error::new(
                    if diagnostics.lacks_extension { Code::WrongState } else { Code::Unsupported },
                    message,
                )
            })
        };
        self.program.get_or_init(compile).clone()
    }
}

fn convert_join_error(error: tokio::task::JoinError) -> Error {
    Error::new(Code::Internal, error.to_string())
}

impl Catalog {
    pub fn new(store: Arc<dyn ControlStore>, registry: Registry) -> Self {
        Self { store, registry, versions: RwLock::default(), compiling: Arc::default() }
    }

    /// Compiles definitions that are to be deployed together. The error lists the mistakes in all of them.
    pub async fn check_all(&self, files: &[(&str, &str)]) -> Result<Vec<Program>> {
        // Large definitions would hold up every call on this thread.
        let is_quick = files.iter().map(|(_, text)| text.len()).sum::<usize>() <= QUICK_CHECK_BYTES;
        let (mut programs, mut errors, mut file_by_workflow) = (Vec::new(), Vec::new(), BTreeMap::new());
        for &(file_name, text) in files {
            let (source, registry) = (Source::new(file_name, text), self.registry.clone());
            let compile = move || Program::compile(&source, &registry).map_err(|errors| errors.to_string());
            let compiled = if is_quick {
                compile()
            } else {
                let _guard = self.compiling.lock().await;
                spawn_blocking(compile).await.map_err(convert_join_error)?
            };
            let Ok(program) = compiled.map_err(|error| errors.push(error)) else { continue };
            let name = program.name();
            let (first_file, first_text) =
                *file_by_workflow.entry(name.to_owned()).or_insert((file_name, text));
            if first_text != text {
                errors.push(format!("{first_file} and {file_name} both define the workflow `{name}`"));
            }
            programs.push(program);
        }
        if errors.is_empty() { Ok(programs) } else { Err(Error::invalid(errors.join("\n"))) }
    }

    /// Stores checked definitions with their texts, in one commit. Returns each version, and whether it is new.
    pub async fn install_all(
        &self,
        checked: Vec<(Program, &str)>,
        now: Time,
    ) -> Result<Vec<(Arc<Version>, bool)>> {
        let texts = Vec::from_iter(checked.iter().map(|(program, text)| (program.name(), *text)));
        let stored = self.store.deploy_all(&texts, now).await?;
        self.refresh().await?;
        let mut installed = Vec::with_capacity(stored.len());
        for ((definition, created), (program, _)) in stored.into_iter().zip(checked) {
            let version = self.get_version(&definition.name, definition.version).await?;
            _ = version.program.set(Ok(Arc::new(program)));
            installed.push((version, created));
        }
        Ok(installed)
    }

    /// The newest version that this node knows.
    pub fn find_newest(&self, name: &str) -> Option<Arc<Version>> {
        self.versions.read().newest.get(name).cloned()
    }

    /// Reads what has been deployed since the last look.
    pub async fn refresh(&self) -> StoreResult<()> {
        let serial = self.versions.read().serial;
        let definitions = self.store.list_definitions_since(serial).await?;
        // One lock for all, so that no `call` sees part of a deployment.
        let mut versions = self.versions.write();
        for definition in definitions {
            if definition.serial > versions.serial {
                versions.serial = definition.serial;
                let version = Version::new(definition);
                // A `call` of it cannot wait for another thread.
                self.prepare_program(&version);
                versions.newest.insert(version.definition.name.clone(), version);
            }
        }
        Ok(())
    }

    pub async fn catch_up(&self, serial: u64) -> StoreResult<()> {
        if self.versions.read().serial < serial { self.refresh().await } else { Ok(()) }
    }

    /// Version 0 is the newest that this node knows.
    pub async fn get_version(&self, name: &str, version: u32) -> Result<Arc<Version>> {
        match self.find_newest(name) {
            Some(newest) if version == 0 || version == newest.definition.version => return Ok(newest),
            None if version == 0 => return Err(self.create_not_found_error(name)),
            _ => {}
        }
        let key = (WorkflowName::from(name), version);
        if let Some(older) = self.versions.write().older.to_back(&key) {
            return Ok(older.clone());
        }
        let missing = || Error::new(Code::NotFound, format!("workflow `{name}` has no version {version}"));
        let older = Version::new(self.store.get_definition(name, version).await?.ok_or_else(missing)?);
        let mut versions = self.versions.write();
        versions.older.insert(key, older.clone());
        if versions.older.len() > OLDER_VERSIONS {
            versions.older.pop_front();
        }
        Ok(older)
    }

    /// Fails if the definition needs an activity that this node lacks.
    pub async fn get_program(&self, version: &Arc<Version>) -> Result<Arc<Program>> {
        if version.is_ready() {
            version.get_program(&self.registry)
        } else {
            self.compile_in_background(version).await
        }
    }

    /// The version and program for a new instance. It fails instead of waiting for a large definition to compile,
    /// since the call is repeated and would delay its lane.
    pub async fn resolve_program(&self, name: &str, version: u32) -> Result<(u32, Arc<Program>)> {
        let version = self.get_version(name, version).await?;
        if !self.prepare_program(&version) {
            return Err(Error::unavailable(format!("the node is compiling `{name}`")));
        }
        Ok((version.definition.version, version.get_program(&self.registry)?))
    }

    /// Returns whether the program is ready, and otherwise starts compiling it.
    fn prepare_program(&self, version: &Arc<Version>) -> bool {
        let is_ready = version.is_ready();
        if !is_ready && !version.is_compiling.swap(true, Ordering::Relaxed) {
            tokio::spawn(self.compile_in_background(version));
        }
        is_ready
    }

    fn compile_in_background(
        &self,
        version: &Arc<Version>,
    ) -> impl Future<Output = Result<Arc<Program>>> + use<> {
        let (version, registry, compiling) = (version.clone(), self.registry.clone(), self.compiling.clone());
        async move {
            let _guard = compiling.lock().await;
            spawn_blocking(move || version.get_program(&registry)).await.map_err(convert_join_error)?
        }
    }

    /// The newest version of each workflow whose name sorts after `after`.
    pub fn list_newest(&self, after: &str, limit: usize) -> Vec<Arc<Version>> {
        let versions = self.versions.read();
        versions
            .newest
            .iter()
            .filter(|(name, _)| &***name > after)
            .take(limit)
            .map(|(_, v)| v.clone())
            .collect()
    }

    fn create_not_found_error(&self, name: &str) -> Error {
        let versions = self.versions.read();
        let hint = did_you_mean(name, versions.newest.keys().map(|name| &**name))
            .unwrap_or_else(|| "deploy it first".to_owned());
        Error::new(Code::NotFound, format!("there is no workflow `{name}`: {hint}"))
    }
}

impl tassel_engine::Catalog for Catalog {
    fn find_newest_version(&self, workflow: &str) -> Option<(u32, ProgramLookup)> {
        let newest = self.find_newest(workflow)?;
        let lookup = match newest.get_program(&self.registry) {
            Ok(program) => ProgramLookup::Compiled(program),
            Err(error) if error.code == Code::Unsupported => ProgramLookup::Newer,
            Err(error) => ProgramLookup::Failed(error.message),
        };
        Some((newest.definition.version, lookup))
    }
}

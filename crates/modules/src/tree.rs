//! A root module with all the modules that it calls.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};
use stepwright_hcl::{Error, Errors, Expression, Place, Source, Type};
use stepwright_internal::address::{Address, InstanceKey, ModuleStep};
use stepwright_terraform::for_modules::check_constraint;

use crate::Inputs;
use crate::config::{Call, Module};
use crate::files::Folder;
use crate::manifest::Manifest;
use crate::scope::Scope;
use crate::source::{ModuleSource, Package, tidied};

const MOST_DEPTH: usize = 64;
/// Calls within calls multiply, so a few small files can ask for more than any machine has room for.
const MOST_CALLS: usize = 20_000;

/// A module's place in [`Tree::modules`]. A module comes after the one that calls it.
pub(crate) type ModuleId = usize;
pub(crate) const ROOT: ModuleId = 0;

pub(crate) struct Tree {
    /// The root module's files.
    pub folder: Folder,
    pub modules: Vec<Called>,
    pub warnings: Vec<Error>,
    digest: OnceLock<String>,
}

/// A module at the end of one chain of calls. `count` and `for_each` make instances of it later.
pub(crate) struct Called {
    pub config: Arc<Module>,
    /// With no keys.
    pub address: Address,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<Arc<str>, ModuleId>,
    /// What its call says. `None` for the root.
    #[cfg_attr(not(feature = "install"), expect(dead_code))]
    pub source: Option<ModuleSource>,
    /// Its folder, from the root module's.
    pub path: PathBuf,
    /// The folder of the installed package that it is in.
    package: Option<PathBuf>,
    /// Each of its call's `source` and `version` that depends on variables, with what it came to.
    pub chosen_by: Vec<(Expression, String)>,
}

/// A call of a module that has to be installed.
#[cfg_attr(not(feature = "install"), expect(dead_code))]
pub(crate) struct Wanted {
    pub key: String,
    pub source: ModuleSource,
    pub constraint: Option<String>,
    pub place: Place,
}

impl Tree {
    /// Also gives the calls that are not installed, and so are missing from it.
    pub(crate) fn load(root: &Path, inputs: &Inputs, manifest: &Manifest) -> Result<(Tree, Vec<Wanted>), Errors> {
        let folder = Folder::list(root)?;
        let config = Arc::new(read(&folder, &Source::new(&root.to_string_lossy(), "").start())?);
        let (warnings, children, chosen_by) = (config.warnings.clone(), BTreeMap::new(), Vec::new());
        let called = Called {
            config,
            address: Address::default(),
            parent: None,
            children,
            source: None,
            path: PathBuf::new(),
            package: None,
            chosen_by,
        };
        let tree = Tree { folder, modules: vec![called], warnings, digest: OnceLock::new() };
        let mut loader = Loader {
            tree,
            root,
            inputs,
            manifest,
            configs: HashMap::new(),
            scopes: HashMap::new(),
            wanted: Vec::new(),
        };
        let (mut next, mut errors) = (ROOT, Vec::new());
        while let Some(config) = loader.tree.modules.get(next).map(|it| it.config.clone()).filter(|_| errors.is_empty())
        {
            errors.extend(config.calls.iter().filter_map(|(name, call)| loader.add(next, name, call).err()).flatten());
            next += 1;
        }
        Errors::check((loader.tree, loader.wanted), errors)
    }

    pub(crate) fn has_provisioners(&self) -> bool {
        self.modules.iter().any(|called| {
            let Module { resources, removals, .. } = &*called.config;
            resources.values().any(|it| !it.provisioners.is_empty())
                || removals.iter().any(|it| !it.provisioners.is_empty())
        })
    }

    /// Of the text of every module.
    pub(crate) fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let (mut seen, mut digest) = (HashSet::new(), Sha256::new());
            let distinct = self.modules.iter().filter(|called| seen.insert(&called.path));
            distinct
                .flat_map(|called| &called.config.sources)
                .for_each(|source| digest.update(Sha256::digest(source.text())));
            hex::encode(digest.finalize())
        })
    }

    /// The block that calls a module.
    pub(crate) fn call_of(&self, id: ModuleId) -> Option<&Call> {
        let called = &self.modules[id];
        self.modules[called.parent?].config.calls.get(&called.address.modules.last()?.name)
    }

    /// The module that these steps lead to from `start`, whatever their keys.
    pub(crate) fn find(&self, start: ModuleId, steps: &[ModuleStep]) -> Option<ModuleId> {
        steps.iter().try_fold(start, |id, step| self.modules[id].children.get(&step.name).copied())
    }
}

#[cfg(feature = "install")]
impl Called {
    /// What the list of installed modules knows it by.
    pub(crate) fn key(&self) -> String {
        key_of(&self.address)
    }
}

fn key_of(address: &Address) -> String {
    address.modules.iter().map(|step| &*step.name).collect::<Vec<_>>().join(".")
}

fn read(folder: &Folder, blamed: &Place) -> Result<Module, Errors> {
    if !folder.has_configuration() {
        return Err(blamed.error("this folder has no Terraform files").into());
    }
    let module = Module::read(folder)?;
    module.settings.check_required_version().map(|()| module)
}

struct Loader<'a> {
    tree: Tree,
    root: &'a Path,
    inputs: &'a Inputs,
    manifest: &'a Manifest,
    /// By their paths.
    configs: HashMap<PathBuf, Arc<Module>>,
    /// Made only where a source depends on variables.
    scopes: HashMap<ModuleId, Scope>,
    wanted: Vec<Wanted>,
}

impl Loader<'_> {
    fn add(&mut self, parent: ModuleId, name: &Arc<str>, call: &Call) -> Result<(), Errors> {
        let mut address = self.tree.modules[parent].address.clone();
        address.modules.push(ModuleStep { name: name.clone(), key: InstanceKey::None });
        if address.modules.len() > MOST_DEPTH || self.tree.modules.len() > MOST_CALLS {
            let limits = format!("{MOST_DEPTH} levels or {MOST_CALLS} calls");
            return Err(call
                .place
                .error(format!("this is past the limit of {limits}; does a module call itself?"))
                .into());
        }
        let mut chosen_by = Vec::new();
        let (source, constraint) = self.source_of(parent, call, &mut chosen_by)?;
        let (caller, place) = (&self.tree.modules[parent], call.source.place());
        let (path, package) = match &source {
            ModuleSource::Local(relative) => (tidied(&caller.path.join(relative)), caller.package.clone()),
            ModuleSource::Remote { .. } => {
                let key = key_of(&address);
                let record = self.manifest.find(&key, &source, constraint.as_deref());
                let Some(record) = record.filter(|record| self.root.join(&record.dir).is_dir()) else {
                    self.wanted.push(Wanted { key, source, constraint, place });
                    return Ok(());
                };
                let path = tidied(&record.dir);
                let package = path.ancestors().find(|it| it.file_name().is_some_and(|it| *it == *key)).unwrap_or(&path);
                (path.clone(), Some(package.to_owned()))
            }
        };
        if package.as_ref().is_some_and(|package| !path.starts_with(package)) {
            return Err(place.error("this leads out of the package that its module was installed with").into());
        }
        let config = self.config_at(&path, &place)?;
        let id = self.tree.modules.len();
        self.tree.modules[parent].children.insert(name.clone(), id);
        let children = BTreeMap::new();
        self.tree.modules.push(Called {
            config,
            address,
            parent: Some(parent),
            children,
            source: Some(source),
            path,
            package,
            chosen_by,
        });
        Ok(())
    }

    fn config_at(&mut self, path: &Path, blamed: &Place) -> Result<Arc<Module>, Errors> {
        if let Some(config) = self.configs.get(path) {
            return Ok(config.clone());
        }
        let folder = self.root.join(path);
        if !folder.is_dir() {
            return Err(blamed.error(format!("there is no folder {}", tidied(&folder).display())).into());
        }
        let config = Arc::new(read(&Folder::list(&folder)?, blamed)?);
        self.tree.warnings.extend_from_slice(&config.warnings);
        self.configs.insert(path.into(), config.clone());
        Ok(config)
    }

    fn source_of(
        &mut self,
        caller: ModuleId,
        call: &Call,
        chosen_by: &mut Vec<(Expression, String)>,
    ) -> Result<(ModuleSource, Option<String>), Errors> {
        let source = self.text_of(caller, &call.source, chosen_by)?.unwrap_or_default();
        let source = source.parse().map_err(|why| call.source.place().error(why))?;
        let Some(version) = &call.version else { return Ok((source, None)) };
        let Some(constraint) = self.text_of(caller, version, chosen_by)? else { return Ok((source, None)) };
        check_constraint(&constraint).map_err(|why| version.place().error(why))?;
        if !matches!(source, ModuleSource::Remote { package: Package::Registry { .. }, .. }) {
            return Err(version.place().error("only a module from a registry has a `version`").into());
        }
        Ok((source, Some(constraint)))
    }

    /// `None` if it is null.
    fn text_of(
        &mut self,
        id: ModuleId,
        expression: &Expression,
        chosen_by: &mut Vec<(Expression, String)>,
    ) -> Result<Option<String>, Errors> {
        let constant = expression.constant().ok().filter(|_| expression.references().is_empty());
        let is_chosen = constant.is_none();
        let value = constant.map_or_else(|| self.scope(id)?.evaluate(expression), Ok)?;
        let value = value.convert(&Type::String).ok().filter(|it| it.is_known() && it.marks().is_empty());
        let why =
            "this must be a string that depends only on variables and locals, which have values and are not secret";
        let text = value.ok_or_else(|| expression.place().error(why))?.as_str().map(str::to_owned);
        chosen_by.extend(is_chosen.then(|| (expression.clone(), text.clone().unwrap_or_default())));
        Ok(text)
    }

    fn scope(&mut self, id: ModuleId) -> Result<&Scope, Errors> {
        if !self.scopes.contains_key(&id) {
            let config = self.tree.modules[id].config.clone();
            let mut scope = match self.tree.modules[id].parent {
                None => Scope::of_root(self.root, &self.tree.folder, &config, self.inputs, &mut Vec::new())?,
                Some(parent) => {
                    self.scope(parent)?;
                    let call = self.tree.call_of(id).expect("it has a parent");
                    self.scopes[&parent].of_call(call, &config, &self.tree.modules[id].path)
                }
            };
            scope.define_locals(&config, &mut Vec::new())?;
            self.scopes.insert(id, scope);
        }
        Ok(&self.scopes[&id])
    }
}

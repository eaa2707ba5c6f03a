//! Turns drafts into declarations: names, inheritance, aliases and default providers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stepwright_model::{Entry, Map, Options, Snapshot, Urn, Value, package_of};
use tokio::sync::mpsc::UnboundedSender;

use super::builder::Draft;
use super::groups::{self, Descendants};
use super::{Completion, Declaration, DeclaredResource, Message, Resource};
use crate::Code;
use crate::planner::Role;
use crate::policy::Policies;

/// Everything that one run of a program has declared.
pub(super) struct Registry {
    stack: String,
    project: String,
    policies: Policies,
    pub outbox: UnboundedSender<Message>,
    is_closed: bool,
    packages: foldhash::HashMap<String, Package>,
    declared: Vec<Arc<Declaration>>,
    /// Whether each URN has been declared. It starts with the stored ones, so that a declaration shares its entry's.
    urns: foldhash::HashMap<Urn, bool>,
    descendants: Descendants,
    /// By name, so that one list of members makes one group.
    groups: HashMap<String, Resource>,
    /// The providers that a resource passes to its children, where they are not the defaults.
    passed_down: HashMap<usize, Vec<Resource>>,
    with_outputs: HashSet<usize>,
    /// Most resources have no options, and share these.
    no_options: Arc<Options>,
}

/// Why a draft is not declared.
pub(super) struct Undeclared {
    pub code: Code,
    pub why: String,
}

impl From<String> for Undeclared {
    fn from(why: String) -> Undeclared {
        Undeclared { code: Code::InvalidDeclaration, why }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Defaults {
    pub source: Option<String>,
    pub version: Option<String>,
    pub settings: Option<Map>,
}

#[derive(Default)]
struct Package {
    defaults: Defaults,
    chosen: Option<Resource>,
    /// By the version that was asked for.
    implicit: foldhash::HashMap<Option<String>, Resource>,
}

impl Registry {
    pub(super) fn new(stack: &str, project: &str, policies: Policies, outbox: UnboundedSender<Message>) -> Registry {
        Registry {
            stack: stack.into(),
            project: project.into(),
            policies,
            outbox,
            is_closed: false,
            packages: Default::default(),
            declared: Vec::new(),
            urns: Default::default(),
            descendants: Descendants::default(),
            groups: HashMap::new(),
            passed_down: HashMap::new(),
            with_outputs: HashSet::new(),
            no_options: Arc::default(),
        }
    }

    /// Lets go of all that was declared, and takes no more.
    pub(super) fn close(&mut self) {
        *self = Registry {
            is_closed: true,
            ..Registry::new(&self.stack, &self.project, Policies::default(), self.outbox.clone())
        };
    }

    pub(super) fn set_default(&mut self, package: &str, change: impl FnOnce(&mut Defaults)) -> Result<(), String> {
        let known = self.packages.entry(package.into()).or_default();
        let before = known.defaults.clone();
        change(&mut known.defaults);
        if known.defaults == before || known.implicit.is_empty() {
            return Ok(());
        }
        Err(format!("the default provider of {package} is in use already; say what it is before declaring with it"))
    }

    pub(super) fn has(&self, urn: &Urn) -> bool {
        self.urns.get(urn) == Some(&true)
    }

    /// Notes the URNs that the program is likely to declare.
    pub(super) fn expecting(self, stored: &Snapshot) -> Registry {
        Registry { urns: stored.entries().map(|entry| (entry.urn.clone(), false)).collect(), ..self }
    }

    pub(super) fn owns(&self, resource: &Resource) -> bool {
        self.declared.get(resource.serial()).is_some_and(|known| known.resource.is(resource))
    }

    pub(super) fn declare(&mut self, mut draft: Draft, parent_urn: Option<&Urn>) -> Result<Resource, Undeclared> {
        if let Some(mut resource) = DeclaredResource::of(&self.project, &self.stack, &mut draft) {
            self.policies.amend(&mut resource).map_err(|why| Undeclared { code: Code::PolicyRefused, why })?;
        }
        self.check(&mut draft)?;
        let parent = draft.parent.as_ref().map(|parent| self.declared[parent.serial()].clone());
        let parent_urn = parent.as_ref().map(|parent| parent.urn()).or(parent_urn);
        let urn = Urn::new(&self.stack, &self.project, parent_urn, &draft.type_name, &draft.name)
            .map_err(|e| e.to_string())?;
        let urn = self.urns.get_key_value(&urn).map_or(urn, |(known, _)| known.clone());
        draft.extras.aliases = aliases(&draft, &urn, parent.as_deref())?.into();
        draft.extras.deleted_with =
            draft.extras.deleted_with.take().or_else(|| parent.as_ref()?.extras().deleted_with.clone());

        let inherited = parent.as_ref().and_then(|parent| self.passed_down.get(&parent.resource.serial()));
        let providers: Vec<Resource> = draft.providers.iter().chain(inherited.into_iter().flatten()).cloned().collect();
        let provider =
            draft.role.needs_provider().then(|| self.provider_for(&mut draft, &urn, &providers)).transpose()?;
        if draft.role.kind().is_some() && self.urns.insert(urn.clone(), true) == Some(true) {
            return Err(format!("it is declared twice, as {urn}").into());
        }

        let depends_on = match draft.role {
            Role::Group => std::mem::take(&mut draft.depends_on),
            _ => self.with_descendants(std::mem::take(&mut draft.depends_on))?,
        };
        let is_transient = draft.is_transient || draft.inputs.iter().any(|(_, input)| input.is_transient());
        let serial = self.declared.len();
        let resource = Resource::new(serial, urn, is_transient && draft.role == Role::Function);
        let declaration = Arc::new(Declaration {
            resource: resource.clone(),
            options: self.options(&mut draft, parent.as_deref()),
            depends_on: depends_on.into(),
            role: draft.role,
            inputs: draft.inputs.into(),
            parent: draft.parent,
            provider,
            extras: draft.extras.boxed(),
        });
        let mut ancestor = parent.as_ref().filter(|_| declaration.role.kind().is_some());
        while let Some(above) = ancestor {
            if above.role == Role::Component {
                self.descendants.add(&above.resource, &resource);
            }
            ancestor = above.parent.as_ref().map(|parent| &self.declared[parent.serial()]);
        }
        if !providers.is_empty() {
            self.passed_down.insert(serial, providers);
        }
        if draft.is_default {
            self.packages.entry(package_of(&draft.type_name).into()).or_default().chosen = Some(resource.clone());
        }
        self.declared.push(declaration.clone());
        self.outbox.send(Message::Declare(declaration, Completion::of(&resource))).ok();
        Ok(resource)
    }

    fn check(&mut self, draft: &mut Draft) -> Result<(), String> {
        if self.is_closed {
            return Err("the program has ended; it must wait for the tasks that declare for it".into());
        }
        draft.fault.take().map_or(Ok(()), Err)?;
        let sources = draft.inputs.iter().flat_map(|(_, input)| input.sources()).chain(draft.extras.dependencies());
        let mut named = sources
            .chain(&draft.parent)
            .chain(&draft.providers)
            .chain(&draft.extras.deleted_with)
            .chain(&draft.depends_on);
        if let Some(stranger) = named.find(|resource| !self.owns(resource)) {
            return Err(format!("it refers to {}, which another run declared", stranger.urn().name()));
        }
        drop(named);
        if draft
            .parent
            .iter()
            .chain(&draft.extras.deleted_with)
            .any(|it| self.declared[it.serial()].role == Role::Group)
        {
            return Err("a group can be depended on, but is no parent and deletes nothing".into());
        }
        if let Some(wrong) = draft.providers.iter().find(|provider| !provider.urn().is_provider()) {
            return Err(format!("its provider, {}, is not a provider", wrong.urn().name()));
        }
        let package = package_of(&draft.type_name);
        if draft.role.needs_provider() && !draft.providers.is_empty() && self.chosen_provider(draft).is_none() {
            return Err(format!("its provider, {}, is not of the package {package}", draft.providers[0].urn().name()));
        }
        let import_id = &draft.options.import_id;
        match &draft.role {
            _ if !import_id.is_null() && import_id.as_str().is_none_or(str::is_empty) => {
                Err("the id to import must be a string that is not empty".into())
            }
            role if !import_id.is_null() && !matches!(role, Role::Managed) => {
                Err("only a resource that the stack is to own can be imported".into())
            }
            role if draft.is_default && !matches!(role, Role::Provider) => {
                Err("only a provider can be the default provider".into())
            }
            role if draft.options.source.is_some() && *role != Role::Provider => {
                Err("only a provider has a source".into())
            }
            role if *role != Role::Managed && draft.extras.are_for_owned_resources() => {
                Err("only a resource that the stack owns can have hooks, or be replaced when another changes or on a \
                     condition"
                    .into())
            }
            Role::External if draft.extras.replacement_trigger.is_some() => {
                Err("a resource that is only read is never replaced, so it takes no replacement trigger".into())
            }
            Role::Component if draft.extras.hints.is_some() => {
                Err("a component has no provider to give hints to".into())
            }
            Role::Managed | Role::Component | Role::Provider if draft.extras.deferred_by.is_some() => {
                Err("only a function, or a resource that is read, can be deferred".into())
            }
            Role::Outputs => self.check_outputs(draft),
            _ => Ok(()),
        }
    }

    fn check_outputs(&mut self, draft: &Draft) -> Result<(), String> {
        match draft.parent.as_ref().map(|component| &self.declared[component.serial()]) {
            Some(component) if !matches!(component.role, Role::Component) => {
                Err("only a component is given outputs".into())
            }
            Some(component) if !self.with_outputs.insert(component.resource.serial()) => {
                Err("its outputs are registered twice".into())
            }
            _ => Ok(()),
        }
    }

    /// Which of the providers that a resource itself names is to serve it.
    fn chosen_provider<'a>(&self, draft: &'a Draft) -> Option<&'a Resource> {
        let package = package_of(&draft.type_name);
        let is_of_package = |provider: &&Resource| package_of(provider.urn().type_name()) == package;
        let may_serve_it = |provider: &&Resource| {
            let suffix = package_of(provider.urn().type_name()).strip_prefix(package);
            suffix.is_some_and(|it| it.starts_with('-')) || self.declared[provider.serial()].options.source.is_some()
        };
        draft.providers.iter().find(is_of_package).or_else(|| draft.providers.iter().find(may_serve_it))
    }

    fn provider_for(&mut self, draft: &mut Draft, user: &Urn, offered: &[Resource]) -> Result<Resource, Undeclared> {
        let (package, version) = (package_of(&draft.type_name), draft.options.version.take());
        let known = self.packages.get(package);
        let inherited = || offered.iter().find(|provider| package_of(provider.urn().type_name()) == package);
        let named = self.chosen_provider(draft).or_else(inherited);
        if let Some(provider) = named.or_else(|| known.and_then(|it| it.chosen.as_ref().or(it.implicit.get(&version))))
        {
            return Ok(provider.clone());
        }
        let suffix = version.iter().flat_map(|version| "_".chars().chain(version.chars()));
        let name: String = "default".chars().chain(suffix.map(|c| if c == '.' { '_' } else { c })).collect();
        let settings = known.and_then(|it| it.defaults.settings.as_ref());
        let mut provider = Draft::new(&format!("pulumi:providers:{package}"), &name, Role::Provider);
        provider.extras.implied_by = settings.is_none().then(|| user.clone());
        provider.inputs = settings
            .into_iter()
            .flat_map(Map::iter)
            .map(|(name, value)| (name.clone(), Value::clone(value).into()))
            .collect();
        provider.options.version.clone_from(&version);
        let provider = self
            .declare(provider, None)
            .map_err(|it| Undeclared { why: format!("its default provider cannot be made: {}", it.why), ..it })?;
        self.packages.entry(package.into()).or_default().implicit.insert(version, provider.clone());
        Ok(provider)
    }

    fn options(&self, draft: &mut Draft, parent: Option<&Declaration>) -> Arc<Options> {
        let mut options = std::mem::take(&mut draft.options);
        let inherited = parent.map_or(&self.no_options, |parent| &parent.options);
        options.protect = draft.protect.unwrap_or(inherited.protect);
        options.retain_on_delete = draft.retain_on_delete.unwrap_or(inherited.retain_on_delete);
        if let (Role::Provider, Some(Package { defaults, .. })) =
            (&draft.role, self.packages.get(package_of(&draft.type_name)))
        {
            options.version = options.version.or_else(|| defaults.version.clone());
            options.source = options.source.or_else(|| defaults.source.clone());
        }
        if options == *self.no_options { self.no_options.clone() } else { Arc::new(options) }
    }

    /// `direct`, and what stands for the descendants of each component among them.
    fn with_descendants(&mut self, direct: Vec<Resource>) -> Result<Vec<Resource>, String> {
        let mut all = Vec::with_capacity(direct.len());
        for resource in direct {
            if let Some(members) = self.descendants.take_if_long(&resource) {
                let group = self.declare_group(members)?;
                self.descendants.add(&resource, &group);
            }
            all.extend_from_slice(self.descendants.of(&resource));
            all.push(resource);
        }
        all.sort_unstable_by_key(Resource::serial);
        all.dedup_by(|a, b| a.is(b));
        Ok(all)
    }

    pub(super) fn group(&mut self, members: Vec<Resource>) -> Result<Resource, String> {
        if let Some(stranger) = members.iter().find(|member| !self.is_closed && !self.owns(member)) {
            return Err(format!("it has {}, which another run declared", stranger.urn().name()));
        }
        let members = self.with_descendants(members)?;
        self.declare_group(members)
    }

    fn declare_group(&mut self, members: Vec<Resource>) -> Result<Resource, String> {
        let name = groups::name_for(&members);
        if let Some(group) = self.groups.get(&name) {
            return Ok(group.clone());
        }
        let group = self
            .declare(Draft { depends_on: members, ..Draft::new(Entry::GROUP_TYPE, &name, Role::Group) }, None)
            .map_err(|it| it.why)?;
        self.groups.insert(name, group.clone());
        Ok(group)
    }
}

/// The URNs to look for after the resource's own: its aliases, and itself and each of them under
/// each of the parent's old URNs.
fn aliases(draft: &Draft, urn: &Urn, parent: Option<&Declaration>) -> Result<Vec<Urn>, String> {
    if draft.aliases.is_empty() && parent.is_none_or(|parent| parent.extras().aliases.is_empty()) {
        return Ok(Vec::new());
    }
    let own = draft.aliases.iter().map(|alias| alias.resolve(urn, parent.map(Declaration::urn)));
    let mut all: Vec<Urn> = own.collect::<Result<_, _>>()?;
    let spellings: Vec<Urn> = [urn].into_iter().chain(&all).cloned().collect();
    for (parent, old_parent) in
        parent.iter().flat_map(|parent| parent.extras().aliases.iter().map(|old| (parent.urn(), old)))
    {
        for spelling in &spellings {
            let prefixed =
                spelling.name().strip_prefix(parent.name()).map(|rest| format!("{}{rest}", old_parent.name()));
            for name in prefixed.as_deref().into_iter().chain([spelling.name()]) {
                all.extend(Urn::new(
                    old_parent.stack(),
                    old_parent.project(),
                    Some(old_parent),
                    spelling.type_name(),
                    name,
                ));
            }
        }
    }
    let mut seen = HashSet::from([urn.clone()]);
    all.retain(|alias| seen.insert(alias.clone()));
    Ok(all)
}

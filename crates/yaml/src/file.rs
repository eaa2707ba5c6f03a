//! A program file that has been read and checked.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use stepwright::model::package_of;
use stepwright::provider::Package;
use stepwright::{BoxError, Code, Context, Diagnostic, Map, Program, Urn};

use crate::config::{self, Given};
use crate::evaluate::Evaluator;
use crate::outline::{Declared, Field, Item, Outline, Requirement};
use crate::problem::Faults;
use crate::source::{Source, Span};
use crate::{LoadError, Problem, Vertex, graph, order, pulumi_numbers, tree};

const FILE_NAMES: [&str; 4] = ["Stepwright.yaml", "Stepwright.yml", "Pulumi.yaml", "Pulumi.yml"];

/// A YAML program that is sound, as far as can be told without providers. Cheap to clone.
///
/// ```
/// # use stepwright_yaml::ProgramFile;
/// let text = "name: demo\nvariables: {colour: red}\noutputs:\n  paint: ${color}";
/// let error = ProgramFile::parse(text, "demo.yaml").unwrap_err();
/// assert_eq!(error.to_string(), "demo.yaml:4:10: unknown reference `color`; did you mean `colour`?");
/// ```
#[derive(Clone)]
pub struct ProgramFile(Arc<Loaded>);

struct Loaded {
    source: Source,
    outline: Outline,
    /// For a program of Pulumi's: the same items, with [its numbers](pulumi_numbers).
    with_pulumi_numbers: Option<Outline>,
    order: Vec<usize>,
    /// Where a key that is given but not declared is reported.
    config_span: Span,
    /// The items with each name that the engine knows.
    by_name: OnceLock<HashMap<Arc<str>, Vec<usize>>>,
}

impl ProgramFile {
    /// The program file in a folder: `Stepwright.yaml`, else `Pulumi.yaml`, each also as `.yml`.
    pub fn find(folder: impl AsRef<Path>) -> Option<PathBuf> {
        FILE_NAMES.iter().map(|name| folder.as_ref().join(name)).find(|path| path.is_file())
    }

    /// Reads and checks a file.
    pub fn load(path: impl AsRef<Path>) -> Result<ProgramFile, LoadError> {
        let path = path.as_ref();
        let source = Source::read(path).and_then(|(bytes, name)| Source::decode(&bytes, &name))?;
        // Pulumi would run that file. This one would seem to be an empty program, which deletes everything.
        let mut others =
            ["Main.json", "Main.yaml"].into_iter().filter(|_| path.file_stem().is_some_and(|it| it == "Pulumi"));
        if let Some(other) = others.find(|other| path.with_file_name(other).is_file()) {
            return Err(
                source.error(Span::START, &format!("a program in {other} is not supported; move it into this file"))
            );
        }
        ProgramFile::check(source)
    }

    /// Checks a program's text. Problems are said to be in `file_name`.
    pub fn parse(text: &str, file_name: &str) -> Result<ProgramFile, LoadError> {
        ProgramFile::check(Source::new(text, file_name)?)
    }

    fn check(mut source: Source) -> Result<ProgramFile, LoadError> {
        let (root, mut faults) = tree::parse_checking_typos(&mut source)?;
        let outline = Outline::read(&root, &mut faults);
        let config_span = root.entry("config").or(root.entry("name")).map_or(Span::START, |entry| entry.span);
        let with_pulumi_numbers =
            outline.is_for_pulumi.then(|| Outline::read(&pulumi_numbers::in_program(&root), &mut Faults::default()));
        drop(root);
        let order = order::of(&outline, &mut faults);
        Evaluator::check(&outline, &order, None, &mut faults);
        faults.finish(&source)?;
        Ok(ProgramFile(Arc::new(Loaded {
            source,
            outline,
            with_pulumi_numbers,
            order,
            config_span,
            by_name: OnceLock::new(),
        })))
    }

    /// The project's name.
    pub fn name(&self) -> &str {
        &self.0.outline.project
    }

    /// Every package that is used or listed under `plugins`, once for each version and source that is asked for.
    pub fn packages(&self, folder: &Path) -> Vec<Package> {
        let package = |required: Requirement<'_>| {
            let mut package = Package::new(required.package, folder);
            package.source = required.source.map(String::from);
            package.version = required.version.map(String::from);
            package
        };
        self.0.outline.packages().into_iter().map(package).collect()
    }

    /// Whether a package is one for a Pulumi plugin: the file uses only Pulumi's types of it, and does not say where its
    /// provider comes from.
    #[doc(hidden)]
    pub fn needs_pulumi_plugin(&self, package: &str) -> bool {
        self.0.outline.has_only_pulumi_types(package)
    }

    /// The resources that the file declares, in its order and less providers, with what each needs.
    ///
    /// ```
    /// let text = "name: demo\nresources: {a: {type: x_y, properties: {of: '${b.id}'}}, b: {type: x_y}}";
    /// let graph = stepwright_yaml::ProgramFile::parse(text, "demo.yaml").unwrap().graph();
    /// assert_eq!(graph[graph[0].dependencies[0]].name, "b");
    /// ```
    pub fn graph(&self) -> Vec<Vertex> {
        graph::of(&self.0.outline)
    }

    /// Whether the file declares this config key.
    #[doc(hidden)]
    pub fn has_config(&self, key: &str) -> bool {
        let key = config::own_key(self.name(), key);
        self.0.outline.configs().any(|(item, _)| &*item.name == key)
    }

    /// Whether the file declares this config key secret.
    pub fn config_is_secret(&self, key: &str) -> bool {
        let key = config::own_key(self.name(), key);
        self.0.outline.configs().any(|(item, config)| &*item.name == key && config.secret)
    }

    /// The program with this configuration. A string is converted to its key's declared type.
    /// `PROJECT:key` means `key`, and `PACKAGE:setting` is a setting of that package's default provider.
    pub fn program(&self, config: &Map) -> Result<Program, LoadError> {
        let Loaded { source, outline, order, config_span, .. } = &*self.0;
        let mut faults = Faults::default();
        let given = Given::sort(outline, config, *config_span, &mut faults);
        // Without configuration, loading has found all that there is to find.
        if !config.is_empty() || outline.configs().next().is_some() {
            Evaluator::check(outline, order, Some(&given), &mut faults);
        }
        faults.finish(source)?;
        let file = self.clone();
        Ok(stepwright::program(move |cx| std::future::ready(file.declare(&given, &cx))))
    }

    fn declare(&self, given: &Given, cx: &Context) -> Result<(), BoxError> {
        let mut faults = Faults::default();
        let of_pulumi =
            self.0.with_pulumi_numbers.as_ref().filter(|_| pulumi_numbers::are_used_in(cx.stored_before_reads()));
        Evaluator::new(of_pulumi.unwrap_or(&self.0.outline), Some(given), Some(cx), &mut faults).run(&self.0.order)?;
        Ok(faults.finish(&self.0.source)?)
    }

    /// A diagnostic of the engine, at the place of the resource, call, property or output that it
    /// concerns; `None` if that is not in the file.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Option<Problem> {
        let outline = &self.0.outline;
        let place_in = |fields: &[Field]| Field::place_of(fields, diagnostic.property.as_ref()?);
        let (span, is_type) = match &diagnostic.urn {
            None => (place_in(&outline.outputs)?, false),
            Some(urn) => match self.item_of(urn) {
                Some(index) => {
                    let (item, declared) = (&outline.items[index], outline.items[index].declared()?);
                    let whole = if is_about_type(diagnostic, declared) { declared.type_span } else { item.span };
                    let span = place_in(&declared.inputs).unwrap_or(whole);
                    (span, span == declared.type_span)
                }
                // A default provider's faults are at a type, or at a key of the configuration.
                None => (self.default_provider(urn, diagnostic.property.as_ref().and_then(|it| it.property()))?, true),
            },
        };
        let subject = diagnostic.urn.iter().map(|urn| urn.name().to_owned());
        let kind = if diagnostic.urn.is_none() { "the stack's output " } else { "" };
        let subject = subject.chain(diagnostic.property.iter().map(|path| format!("{kind}{path}")));
        let message = subject.chain([diagnostic.message.clone()]).collect::<Vec<_>>().join(": ");
        Some(Problem::new(&self.0.source, span, diagnostic.severity, &message).without_values(is_type))
    }

    fn item_of(&self, urn: &Urn) -> Option<usize> {
        let outline = &self.0.outline;
        let by_name = self.0.by_name.get_or_init(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            outline.declared().for_each(|(index, it)| by_name.entry(it.name.clone()).or_default().push(index));
            by_name
        });
        by_name.get(urn.name())?.iter().copied().find(|&index| outline.types(index).eq(urn.types().rsplit('$')))
    }

    /// A provider that the file does not declare is at its setting in `config`, else at its first user's type.
    fn default_provider(&self, urn: &Urn, setting: Option<&str>) -> Option<Span> {
        let (outline, package) = (&self.0.outline, urn.is_provider().then(|| package_of(urn.type_name()))?);
        let is_setting =
            |item: &&Item| setting.is_some_and(|name| config::setting(&item.name) == Some((package, name)));
        let first_user = || outline.declared().find(|(index, _)| outline.default_package(*index) == Some(package));
        let item = outline.configs().map(|(item, _)| item).find(is_setting);
        item.map(|item| item.span).or_else(|| Some(first_user()?.1.type_span))
    }
}

/// Whether the type's package has no provider, or the provider quotes the type, as they do one that they lack.
fn is_about_type(Diagnostic { code, message, .. }: &Diagnostic, declared: &Declared) -> bool {
    *code == Code::NoProvider || message.contains(&format!("{:?}", declared.type_name))
}

impl fmt::Debug for ProgramFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramFile")
            .field("file", &self.0.source.name())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

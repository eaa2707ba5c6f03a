//! Other projects' files, which are not part of this one. `scripts/campaign public-hcl` runs these.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use stepwright_hcl::{Block, Body, Constraint, Content, Context, Errors, Schema, Source, Type, Value};

/// The files with an ending, in and below the folder that an environment variable names.
fn files(variable: &str, ending: &str) -> Vec<PathBuf> {
    let (mut found, mut open) = (Vec::new(), vec![PathBuf::from(std::env::var_os(variable).expect(variable))]);
    while let Some(folder) = open.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            if entry.file_type().unwrap().is_dir() {
                open.push(entry.path());
            } else if entry.file_name().to_string_lossy().ends_with(ending) {
                found.push(entry.path());
            }
        }
    }
    assert!(!found.is_empty(), "{variable} has no {ending} file");
    found
}

fn read(path: &Path) -> Source {
    Source::read(&path.to_string_lossy(), File::open(path).unwrap()).unwrap()
}

fn parse(source: &Source) -> Result<Body, Errors> {
    if source.name().ends_with(".json") { Body::parse_json(source) } else { Body::parse(source) }
}

#[test]
#[ignore = "needs other projects' files: run scripts/campaign public-hcl"]
fn every_file_of_the_public_modules_parses() {
    let sources: Vec<Source> = files("STEPWRIGHT_PUBLIC_MODULES", ".tf").iter().map(|path| read(path)).collect();
    let started = Instant::now();
    let errors: Vec<String> = sources.iter().filter_map(|source| Some(parse(source).err()?.to_string())).collect();
    let bytes: usize = sources.iter().map(|source| source.text().len()).sum();
    println!("{} files, {bytes} bytes, in {:?}", sources.len(), started.elapsed());
    assert_eq!(errors, [""; 0]);
}

/// A case is `NAME.hcl` or `NAME.hcl.json`, which `NAME.hcldec` says how to decode, with its result in `NAME.t`.
#[test]
#[ignore = "needs other projects' files: run scripts/campaign public-hcl"]
fn the_specification_suite_passes() {
    let expectations = Schema::new().optional("result").optional("result_type");
    let expectations = expectations.blocks("diagnostics", 0).blocks("traversals", 0);
    for case in files("STEPWRIGHT_HCL_SPECSUITE", ".t") {
        let expected = parse(&read(&case)).unwrap().content(&expectations).unwrap();
        let specification = parse(&read(&case.with_extension("hcldec"))).unwrap();
        let (head, specification) = specification.partial_content(&Schema::new().blocks("variables", 0)).unwrap();
        let variables = head.blocks.iter().flat_map(|block| block.body.attributes().unwrap());
        let context =
            variables.fold(Context::new(), |all, it| all.variable(&it.name, it.expression.constant().unwrap()));
        let decoder = &Decoder::all_in(&specification)[0];

        let inputs = ["hcl", "hcl.json"].map(|ending| case.with_extension(ending));
        for input in inputs.iter().filter(|input| input.exists()) {
            println!("{}", input.display());
            let decoded = parse(&read(input)).and_then(|body| decoder.decode(&body, &context));
            let places: Vec<_> = decoded
                .as_ref()
                .err()
                .into_iter()
                .flat_map(|errors| errors.iter())
                .map(|error| error.place().bytes())
                .collect();
            assert_eq!(places, Vec::from_iter(expected.blocks.iter().flat_map(expected_places)), "{decoded:?}");
            let Ok(value) = decoded else { continue };
            let ty = expected.get("result_type").map(|it| Constraint::of(it).unwrap().ty().clone());
            assert!(ty.as_ref().is_none_or(|ty| value.ty() == ty), "{}", value.ty());
            if let Some(result) = expected.get("result") {
                assert_eq!(
                    result.constant().unwrap().convert(value.ty()).unwrap().equals(&value),
                    Some(true),
                    "{value}"
                );
            }
        }
    }
}

/// The bytes of each `error` in a `diagnostics` block. A `traversals` block must be empty, since none is checked.
fn expected_places(block: &Block) -> Vec<Range<usize>> {
    let byte = |end: &Block| {
        let (content, _) = end.body.partial_content(&Schema::new().required("byte")).unwrap();
        content.attributes[0].expression.constant().unwrap().as_number().unwrap().to_i64().unwrap() as usize
    };
    let place = |error: &Block| {
        let ends = error.body.content(&Schema::new().blocks("from", 0).blocks("to", 0)).unwrap().blocks;
        byte(&ends[0])..byte(&ends[1])
    };
    block.body.content(&Schema::new().blocks("error", 0)).unwrap().blocks.iter().map(place).collect()
}

/// As much of the suite's language for decoding as its cases use.
enum Decoder {
    Literal(Value),
    Object(Vec<Decoder>),
    Attribute(String, Constraint),
    Block(String, Box<Decoder>),
    BlockList(String, Box<Decoder>),
    /// With one label.
    BlockMap(String, Box<Decoder>),
}

impl Decoder {
    fn all_in(body: &Body) -> Vec<Decoder> {
        let kinds = ["attr", "block", "block_list", "block_map", "literal", "object"];
        let with_labels = |labels| kinds.iter().fold(Schema::new(), |schema, kind| schema.blocks(kind, labels));
        let content = body.content(&with_labels(0)).or_else(|_| body.content(&with_labels(1))).unwrap();
        content.blocks.iter().map(Decoder::of).collect()
    }

    fn of(block: &Block) -> Decoder {
        let settings = ["block_type", "labels", "type", "value"].iter().fold(Schema::new(), |all, it| all.optional(it));
        let (settings, rest) = block.body.partial_content(&settings).unwrap();
        let block_type = || settings.get("block_type").unwrap().constant().unwrap().as_str().unwrap().to_owned();
        let name = || block.labels.first().map_or_else(block_type, ToString::to_string);
        let inner = || Box::new(Decoder::all_in(&rest).remove(0));
        match &*block.kind {
            "literal" => Decoder::Literal(settings.get("value").unwrap().constant().unwrap()),
            "object" => Decoder::Object(Decoder::all_in(&rest)),
            "attr" => Decoder::Attribute(name(), Constraint::of(settings.get("type").unwrap()).unwrap()),
            "block" => Decoder::Block(name(), inner()),
            "block_list" => Decoder::BlockList(name(), inner()),
            _ => Decoder::BlockMap(name(), inner()),
        }
    }

    fn add_to(&self, schema: Schema) -> Schema {
        match self {
            Decoder::Literal(_) => schema,
            Decoder::Object(parts) => parts.iter().fold(schema, |schema, part| part.add_to(schema)),
            Decoder::Attribute(name, _) => schema.optional(name),
            Decoder::Block(name, _) | Decoder::BlockList(name, _) => schema.blocks(name, 0),
            Decoder::BlockMap(name, _) => schema.blocks(name, 1),
        }
    }

    fn decode(&self, body: &Body, context: &Context) -> Result<Value, Errors> {
        Ok(self.named_value(&body.content(&self.add_to(Schema::new()))?, context)?.1)
    }

    fn named_value(&self, content: &Content, context: &Context) -> Result<(&str, Value), Errors> {
        let blocks = |kind: &str, inner: &Decoder| {
            let decode = |it: &Block| Ok((it.labels.concat(), inner.decode(&it.body, context)?));
            content.blocks.iter().filter(|it| *it.kind == *kind).map(decode).collect::<Result<Vec<_>, Errors>>()
        };
        Ok(match self {
            Decoder::Literal(value) => ("", value.clone()),
            Decoder::Object(parts) => {
                let parts = parts.iter().map(|part| part.named_value(content, context));
                ("", Value::object(parts.collect::<Result<Vec<_>, _>>()?))
            }
            Decoder::Attribute(name, ty) => (name, ty.apply(&content.get(name).unwrap().evaluate(context)?).unwrap()),
            Decoder::Block(name, inner) => (name, blocks(name, inner)?.remove(0).1),
            Decoder::BlockList(name, inner) => (name, Value::tuple(blocks(name, inner)?.into_iter().map(|it| it.1))),
            Decoder::BlockMap(name, inner) => {
                (name, Value::object(blocks(name, inner)?).convert(&Type::map(Type::Any)).unwrap())
            }
        })
    }
}

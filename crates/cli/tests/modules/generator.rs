//! Seeded configurations of nested, counted modules, and edits to them.

use std::fmt::Write;

use fastrand::Rng;

/// A root module, which calls `middle`, which calls `leaf`.
const FOLDERS: [&str; 3] = [".", "middle", "leaf"];

pub(crate) struct Configuration {
    random: Rng,
    modules: [Module; 3],
    /// How many names have been given out.
    names: usize,
    /// If so, the name of a file has a digest of its content, or else each such replacement would lose it.
    may_create_first: bool,
}

#[derive(Default)]
struct Module {
    blocks: Vec<Block>,
    /// What its blocks are repeated over.
    items: Vec<String>,
    moves: Vec<(String, String)>,
}

struct Block {
    kind: Kind,
    name: String,
    /// Its first name, which a move keeps in the names of its files.
    label: String,
    repeat: Repeat,
    version: u32,
    /// The label of an earlier block whose value it takes.
    uses: Option<String>,
    /// The label of one that it only comes after.
    after: Option<String>,
    creates_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Updated,
    Replaced,
    File,
    Number,
    Call,
}

#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    No,
    Count,
    ForEach,
}

impl Block {
    fn address(&self) -> String {
        let kind = match self.kind {
            Kind::Updated | Kind::Replaced => "terraform_data",
            Kind::File => "local_file",
            Kind::Number => "random_integer",
            Kind::Call => "module",
        };
        format!("{kind}.{}", self.name)
    }

    /// An expression for a short text that is made from all its instances.
    fn value(&self) -> String {
        let attribute = match self.kind {
            Kind::Updated | Kind::Replaced => "output",
            Kind::File => "content_md5",
            Kind::Number => "result",
            Kind::Call => "value",
        };
        match self.repeat {
            Repeat::No => format!("md5({}.{attribute})", self.address()),
            _ => format!("md5(join(\",\", [for it in {} : it.{attribute}]))", self.address()),
        }
    }
}

impl Configuration {
    pub(crate) fn new(seed: u64) -> Configuration {
        let (random, may_create_first) = (Rng::with_seed(seed), !seed.is_multiple_of(3));
        let mut it = Configuration { random, modules: Default::default(), names: 0, may_create_first };
        for depth in 0..FOLDERS.len() {
            it.modules[depth].items = (0..it.random.usize(1..3)).map(|_| it.new_name()).collect();
            let length = it.random.usize(2..5);
            let call = it.random.usize(..length);
            (0..length).for_each(|at| it.add_block(depth, at == call && depth + 1 < FOLDERS.len()));
        }
        it
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn add_block(&mut self, depth: usize, is_call: bool) {
        let (name, random, blocks) = (self.new_name(), &mut self.random, &mut self.modules[depth].blocks);
        let kind = if is_call {
            Kind::Call
        } else {
            random.choice([Kind::Updated, Kind::Replaced, Kind::File, Kind::File, Kind::Number]).unwrap()
        };
        let mut earlier =
            |percent| random.choice(&*blocks).filter(|_| random.u8(..100) < percent).map(|it| it.label.clone());
        let (uses, after) = (earlier(70), earlier(15));
        let repeat = random.choice([Repeat::No, Repeat::Count, Repeat::ForEach]).unwrap();
        blocks.push(Block {
            kind,
            label: name.clone(),
            name,
            repeat,
            version: 1,
            uses,
            after,
            creates_first: random.u8(..6) == 0,
        });
    }

    /// Makes one to three changes.
    pub(crate) fn edit(&mut self) {
        for _ in 0..self.random.usize(1..4) {
            let (depth, name) = (self.random.usize(..FOLDERS.len()), self.new_name());
            let (random, module) = (&mut self.random, &mut self.modules[depth]);
            let at = random.usize(..module.blocks.len());
            let block = &mut module.blocks[at];
            match random.u8(..10) {
                0 | 1 if module.items.len() < 3 => module.items.insert(random.usize(..=module.items.len()), name),
                0..=2 if !module.items.is_empty() => _ = module.items.remove(random.usize(..module.items.len())),
                3 => {
                    let from = block.address();
                    block.name = name;
                    module.moves.extend(random.bool().then(|| (from, block.address())));
                }
                4 => block.repeat = random.choice([Repeat::No, Repeat::Count, Repeat::ForEach]).unwrap(),
                5 => (block.creates_first, block.version) = (!block.creates_first, block.version + 1),
                6 if block.kind != Kind::Call && at > 0 => _ = module.blocks.remove(at),
                7 => self.add_block(depth, false),
                _ => block.version += 1,
            }
        }
    }

    /// Flags for one run: none, or a target, an exclude or a replacement. Each names a block, or one instance of it.
    pub(crate) fn flags(&mut self) -> String {
        let Module { blocks, items, .. } = &self.modules[0];
        let block = self.random.choice(blocks).unwrap();
        let key = match (block.repeat, self.random.choice(0..items.len()).filter(|_| self.random.bool())) {
            (Repeat::Count, Some(at)) => format!("[{at}]"),
            (Repeat::ForEach, Some(at)) => format!("[{:?}]", items[at]),
            _ => String::new(),
        };
        let (address, is_single) = (block.address() + &key, block.repeat == Repeat::No || !key.is_empty());
        match self.random.u8(..10) {
            0 | 1 => format!("--target={address}"),
            2 => format!("--exclude={address}"),
            3 if block.kind != Kind::Call && is_single => format!("--replace={address}"),
            _ => String::new(),
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (String, String)> {
        FOLDERS
            .iter()
            .zip(&self.modules)
            .enumerate()
            .map(|(depth, (folder, module))| (format!("{folder}/main.tf"), module.text(depth, self.may_create_first)))
    }
}

impl Module {
    fn text(&self, depth: usize, may_create_first: bool) -> String {
        let find = |label: &Option<String>| self.blocks.iter().find(|it| Some(&it.label) == label.as_ref());
        let mut text = String::from("terraform {\n required_providers {\n");
        text += "local = { source = \"hashicorp/local\" }\nrandom = { source = \"hashicorp/random\" }\n}\n}\n";
        text += "variable \"prefix\" { default = \"\" }\nvariable \"given\" { default = \"\" }\n";
        writeln!(text, "locals {{ items = {:?} }}", self.items).unwrap();
        for block in &self.blocks {
            let Block { kind, name, label, version, .. } = block;
            let creates_first = may_create_first && block.creates_first;
            let (repeat, item) = match block.repeat {
                Repeat::No => ("", "one"),
                Repeat::Count => ("count = length(local.items)", "${local.items[count.index]}"),
                Repeat::ForEach => ("for_each = toset(local.items)", "${each.key}"),
            };
            let own = format!("${{var.prefix}}{label}-{item}");
            let value =
                format!("\"{own} v{version} ${{{}}}\"", find(&block.uses).map_or("var.given".into(), Block::value));
            let body = match kind {
                Kind::Updated => format!("input = {value}"),
                Kind::Replaced => format!("input = {value}\ntriggers_replace = {value}"),
                Kind::File if may_create_first => {
                    format!("filename = \"out/{own}-${{md5({value})}}\"\ncontent = {value}")
                }
                Kind::File => format!("filename = \"out/{own}-v{version}\"\ncontent = {value}"),
                Kind::Number => format!("min = 1\nmax = 1000000\nseed = {value}"),
                Kind::Call => format!(
                    "source = \"{}./{}\"\nprefix = \"{own}-\"\ngiven = {value}",
                    &"."[..depth],
                    FOLDERS[depth + 1]
                ),
            };
            let after = find(&block.after).map(|it| format!("depends_on = [{}]", it.address())).unwrap_or_default();
            let (heading, lifecycle) = match block.address().split_once('.').unwrap() {
                ("module", _) => ("module".into(), String::new()),
                (type_name, _) => (
                    format!("resource {type_name:?}"),
                    format!("lifecycle {{ create_before_destroy = {creates_first} }}"),
                ),
            };
            writeln!(text, "{heading} {name:?} {{\n{repeat}\n{body}\n{after}\n{lifecycle}\n}}").unwrap();
        }
        for (from, to) in &self.moves {
            writeln!(text, "moved {{\nfrom = {from}\nto = {to}\n}}").unwrap();
        }
        text + &format!("output \"value\" {{ value = {} }}\n", self.blocks.last().unwrap().value())
    }
}

//! The variables and files that the tests' expressions see.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::EncodePrivateKey;
use rsa::{BigUint, Pkcs1v15Encrypt, RsaPrivateKey};
use stepwright_hcl::{Constraint, Context, Disk, Errors, Expression, Marks, Source, Type, Value};
use tempfile::TempDir;

/// The variables that have no value, each with its type.
pub(crate) const UNKNOWNS: [(&str, &str); 10] = [
    ("any", "any"),
    ("string", "string"),
    ("number", "number"),
    ("bool", "bool"),
    ("list", "list(string)"),
    ("set", "set(string)"),
    ("map", "map(number)"),
    ("tuple", "tuple([string, number])"),
    ("object", "object({a = string, b = list(number)})"),
    ("objects", "list(object({a = string, b = list(object({c = bool}))}))"),
];

const MARKED: &str = r#"
variable "secret" {
  sensitive = true
  default   = "a"
}
variable "ephemeral" {
  ephemeral = true
  default   = "b"
}
variable "ephemeral_null" {
  ephemeral = true
  default   = null
}
"#;

pub(crate) fn parse(text: &str) -> Result<Expression, Errors> {
    Expression::parse(&Source::new("test", text))
}

pub(crate) fn evaluate(text: &str, context: &Context) -> Result<Value, Errors> {
    parse(text)?.evaluate(context)
}

pub(crate) fn constraint(text: &str) -> Constraint {
    Constraint::of(&parse(text).unwrap()).unwrap()
}

/// A folder with some files, and a configuration that declares the variables.
pub(crate) struct World {
    pub folder: TempDir,
    /// The folder is within this one, so that `..` finds the same each time.
    _parent: TempDir,
}

impl World {
    pub(crate) fn new() -> World {
        let parent = TempDir::new().unwrap();
        let world = World { folder: TempDir::new_in(&parent).unwrap(), _parent: parent };
        let declared = UNKNOWNS.map(|(name, ty)| format!("variable \"{name}\" {{\n  type = {ty}\n}}\n"));
        world.write("main.tf", declared.concat() + MARKED);
        world.write("plain.txt", "\u{feff}plain\r\ntext e\u{301}\n");
        world.write("binary.bin", [0, 0xff, 0xfe]);
        world.write("list.tftpl", "%{ for k, v in x ~}\n  ${k}: ${jsonencode(v)}\n%{ endfor ~}\n");
        world.write("value.tftpl", "${x}");
        for name in ["../above.txt", "sub/é.txt", "sub/.hidden", "sub/deep/b.txt"] {
            world.write(name, name);
        }
        world.write_keys();
        world.write("../linked/real", "");
        symlink("../linked", world.folder.path().join("links")).unwrap();
        symlink("nowhere", world.folder.path().join("links/broken")).unwrap();
        world
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Two well-known primes make a key at once, where a search for new ones would take seconds.
    fn write_keys(&self) {
        let [p, q] = [521, 607].map(|bits| (BigUint::from(1u8) << bits) - 1u8);
        let key = RsaPrivateKey::from_p_q(p, q, 65537u32.into()).unwrap();
        let armoured = |tag: &str, der: &[u8]| pem::encode(&pem::Pem::new(tag, der));
        self.write("rsa/pkcs1", armoured("RSA PRIVATE KEY", key.to_pkcs1_der().unwrap().as_bytes()));
        self.write("rsa/pkcs8", armoured("PRIVATE KEY", key.to_pkcs8_der().unwrap().as_bytes()));
        let mut random = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1);
        self.write("rsa/ciphertext", key.to_public_key().encrypt(&mut random, Pkcs1v15Encrypt, b"message").unwrap());
    }

    /// As `tofu console` has it: a variable with no value is unknown.
    pub(crate) fn context(&self) -> Context {
        self.context_with(UNKNOWNS.map(|(_, ty)| Value::unknown(constraint(ty).ty().clone())))
    }

    /// With a value for each of [`UNKNOWNS`].
    pub(crate) fn context_with(&self, values: [Value; UNKNOWNS.len()]) -> Context {
        let marked = [
            ("secret", Value::from("a").marked(Marks::SENSITIVE)),
            ("ephemeral", Value::from("b").marked(Marks::EPHEMERAL)),
            ("ephemeral_null", Value::null(Type::Any).marked(Marks::EPHEMERAL)),
        ];
        let variables = Value::object(UNKNOWNS.map(|(name, _)| name).into_iter().zip(values).chain(marked));
        Context::new().variable("var", variables).files(Arc::new(Disk::new(self.folder.path()).unwrap())).applying()
    }
}

/// A number from the environment, for a longer run than CI's.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// On one line, with single spaces.
pub(crate) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

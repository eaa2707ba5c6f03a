//! The Terraform language, as OpenTofu 1.11 defines it: syntax, types, values, evaluation and functions.
//!
//! This crate is an API boundary, and is usable alone.
//!
//! - It knows nothing of resources or modules, and has nothing asynchronous.
//! - It reaches files only through [`Files`], and the clock and chance only when a [`Context`] allows that.
//! - No text makes a call of it panic or overflow the stack. What is past a limit is [refused](Error::is_refusal).
//!   A [`Value`] or a [`Type`] that you build yourself is not checked; keep it within 128 levels.
//! - No message quotes a value that is [marked](Marks). Its type, with the names of its attributes, may be shown.
//!
//! ```
//! use stepwright_hcl::{Body, Context, Schema, Source, Value};
//!
//! let source = Source::new("main.tf", r#"subnets = [for n in range(var.zones) : cidrsubnet("10.0.0.0/16", 8, n)]"#);
//! let content = Body::parse(&source)?.content(&Schema::new().required("subnets"))?;
//!
//! let context = Context::new().variable("var", Value::object([("zones", Value::from(2))]));
//! let subnets = content.attributes[0].expression.evaluate(&context)?;
//! assert_eq!(subnets.items(), ["10.0.0.0/24".into(), "10.0.1.0/24".into()]);
//! # Ok::<(), stepwright_hcl::Errors>(())
//! ```

mod body;
mod constraint;
mod context;
mod convert;
mod error;
mod eval;
mod expression;
mod files;
mod functions;
mod limits;
mod number;
mod problem;
mod references;
mod source;
mod syntax;
mod text;
mod types;
mod unify;
mod value;

pub use body::{Attribute, Block, Body, Content, Schema};
pub use constraint::Constraint;
pub use context::{Context, ProviderFunctions};
pub use error::{Error, Errors};
pub use expression::{Expression, PathStep};
pub use files::{Disk, FileKind, Files};
pub use functions::names as function_names;
pub use number::Number;
pub use problem::Problem;
pub use references::Reference;
pub use source::{Place, Source};
pub use text::is_identifier;
pub use types::{AttributeType, Members, Type};
pub use value::{Marks, Unknown, Value};

//! Finding two built-in files with one path, which their provider sees only one at a time.

use std::path::{Component, Path, PathBuf};

use super::Evaluator;
use crate::outline::{Declared, Expr, Field, Form, Role};

impl Evaluator<'_> {
    /// Refuses a file whose path is sure to be an earlier one's.
    pub(super) fn claim_path(&mut self, index: usize, declared: &Declared) {
        // With changes ignored, the file need not be where the program says.
        let is_placed = &*declared.type_name == "builtin:File"
            && matches!(declared.role, Role::Managed)
            && Field::find(&declared.options, "ignoreChanges").is_none();
        let Some(path) = Field::find(&declared.inputs, "path").filter(|_| is_placed) else { return };
        let Some(spelling) = self.spelling(&path.value) else { return };
        let place: PathBuf = Path::new(&spelling).components().filter(|it| *it != Component::CurDir).collect();
        let owner = *self.claims.entry(place).or_insert(index);
        if owner != index {
            let [own, other] = [index, owner].map(|it| &self.outline.items[it].name);
            self.faults.add(path.span, format!("`{own}` has the same path as `{other}`; give each file its own"));
        }
    }

    /// Text that is equal only for equal values. What is not known yet is spelt by where it comes from.
    fn spelling(&self, expr: &Expr) -> Option<String> {
        match &expr.form {
            Form::Literal(literal) => literal.written.as_str().map(Into::into),
            Form::Template(parts) => parts.iter().map(|part| self.spelling(part)).collect(),
            Form::Reference(target, path) => {
                let known = self.terms[*target].known().and_then(|value| Some(value.at(path)?.as_str()?.to_owned()));
                known.or_else(|| Some(format!("\0{target} {:x?}\0", path.to_string().as_bytes())))
            }
            Form::Stack => Some("\0stack\0".into()),
            Form::Folder => Some("\0folder\0".into()),
            _ => None,
        }
    }
}

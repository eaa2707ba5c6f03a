use stepwright_model::{Op, Tone};

/// Name, prefix, past tense, logical, part of a replacement, tone, and what else a plan that expects it admits.
const TABLE: [(&str, &str, &str, bool, bool, Tone, &str); 15] = [
    ("same", "  ", "unchanged", true, false, Tone::Dim, ""),
    ("create", "+ ", "created", true, false, Tone::Create, "same"),
    ("update", "~ ", "updated", true, false, Tone::Update, "same"),
    ("delete", "- ", "deleted", true, false, Tone::Delete, ""),
    ("replace", "+-", "replaced", true, true, Tone::Replace, "same update"),
    ("create-replacement", "++", "created replacement", false, true, Tone::CreateReplacement, "same update"),
    ("delete-replaced", "--", "deleted", false, true, Tone::DeleteReplaced, "same update"),
    ("read", "> ", "read", true, false, Tone::Read, ""),
    ("read-replacement", ">>", "read replacement", false, true, Tone::Replace, ""),
    ("refresh", "~ ", "refreshed", false, false, Tone::Update, ""),
    ("discard", "< ", "discarded", true, false, Tone::Delete, ""),
    ("discard-replaced", "<<", "discarded", false, true, Tone::Delete, ""),
    ("remove-pending-replace", "~ ", "removed", false, true, Tone::Dim, ""),
    ("import", "= ", "imported", true, false, Tone::Create, ""),
    ("import-replacement", "=>", "imported", false, true, Tone::Replace, ""),
];

#[test]
fn each_of_the_fifteen_ops_is_as_the_table_says() {
    assert_eq!(Op::ALL.len(), TABLE.len());
    for row in TABLE {
        let op = Op::from_name(row.0).unwrap();
        let admitted = Op::ALL.iter().filter(|other| **other != op && other.constrained_to(op));
        let admitted = admitted.map(Op::to_string).collect::<Vec<_>>().join(" ");
        assert_eq!(
            (op.name(), op.prefix(), op.past_tense(), op.is_logical(), op.is_replacement(), op.tone(), &*admitted),
            row
        );
        assert!(op.constrained_to(op));
    }
    assert_eq!(Op::from_name("Create"), None);
}

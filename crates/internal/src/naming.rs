//! Which of an object's properties hold its own name.

/// Whether a property, by what it is called, holds the name or the id of an object of this type, and not of another that
/// it refers to. `name`, `bucket` and `function_name` do for a bucket or a function, and `source_snapshot_id` does not for a snapshot.
pub fn names_own_object(type_name: &str, property: &str) -> bool {
    let (of_type, mut words) = (words_of(type_name), words_of(property));
    let says_name = words.pop_if(|last| ["name", "id", "identifier"].contains(&last.as_str())).is_some();
    words.iter().all(|word| of_type.contains(word)) && (says_name || words.len() == 1)
}

/// Of `snake_case`, `camelCase` or `a:type/token`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let spaced: String =
        name.chars().flat_map(|it| it.is_uppercase().then_some(' ').into_iter().chain(it.to_lowercase())).collect();
    spaced.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

#[test]
fn a_reference_to_another_object_is_no_name() {
    let own = [
        ("aws_s3_bucket", "bucket"),
        ("aws_iam_role", "name"),
        ("aws:lambda/function:Function", "functionName"),
        ("restapi_object", "object_id"),
    ];
    assert!(own.iter().all(|(type_name, property)| names_own_object(type_name, property)));
    let others = [
        ("aws_ebs_snapshot_copy", "source_snapshot_id"),
        ("aws_subnet", "vpc_id"),
        ("aws_iam_role", "description"),
        ("a_b", ""),
    ];
    assert!(!others.iter().any(|(type_name, property)| names_own_object(type_name, property)));
}

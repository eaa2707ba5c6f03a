//! Terraform's addresses.

use stepwright_internal::address::Address;

fn address(text: &str) -> Address {
    text.parse().unwrap()
}

#[test]
fn an_address_prints_as_it_is_written() {
    let texts =
        ["a.b", "a.b[0]", "data.a.b[\"x.y]\"]", "ephemeral.a.b", "module.m", "module.m[\"é\\\"\"].module.n[2].a.b"];
    assert_eq!(texts.map(|text| address(text).to_string()), texts);
}

#[test]
fn what_is_no_address_is_refused() {
    for text in ["a", "a.b.c", "a.b[", "a.b[x]", "a.b[-1]", "module.", "data.a", "a.b[0][1]", "a.*"] {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
}

#[test]
fn an_address_with_no_last_key_contains_each_instance() {
    let contains = |outer, inner| address(outer).contains(&address(inner));
    assert!(contains("a.b", "a.b[1]") && contains("module.m", "module.m[0].module.n.a.b"));
    assert!(
        !contains("a.b[0]", "a.b[1]") && !contains("a.b", "data.a.b") && !contains("module.m[1]", "module.m[0].a.b")
    );
}

#[test]
fn indexes_sort_as_numbers() {
    assert!(address("a.b[2]") < address("a.b[10]"));
}

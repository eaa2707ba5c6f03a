use proptest::collection::vec;
use proptest::prelude::*;
use stepwright_model::{MAX_DEPTH, Path, Segment, Urn, package_of};

use crate::samples::{path, seeded};

const PUNCTUATED: &str = r#"[a0é*.\[\]"\\ \n-]{0,8}"#;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_path_reads_back_as_it_prints(segments in vec(prop_oneof![
        PUNCTUATED.prop_map(|key| Segment::Key(key.into())), any::<usize>().prop_map(Segment::Index), Just(Segment::Any),
    ], 1..5)) {
        let path: Path = segments.into_iter().collect();
        prop_assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[test]
    fn any_text_is_a_path_or_an_error_with_a_place(text in PUNCTUATED) {
        match text.parse::<Path>() {
            Ok(path) => prop_assert_eq!(path.to_string().parse(), Ok(path)),
            Err(error) => prop_assert!(error.to_string().contains("at character")),
        }
    }

    #[test]
    fn a_urn_that_can_be_made_gives_its_parts_back(parts in vec("[abé:$]{1,4}", 4)) {
        if let Ok(urn) = Urn::new(&parts[0], &parts[1], None, &parts[2], &parts[3]) {
            prop_assert_eq!([urn.stack(), urn.project(), urn.type_name(), urn.name()].to_vec(), parts);
            prop_assert_eq!(urn.as_str().parse(), Ok(urn));
        }
    }
}

#[test]
fn a_bad_path_is_refused_at_its_place() {
    for (text, place) in
        [("", 1), (".a", 1), ("é..b", 2), ("a[", 2), ("a[b]", 2), ("a[-1]", 2), ("a[0]b", 5), (r#"a["b]"#, 2)]
    {
        assert!(text.parse::<Path>().unwrap_err().to_string().ends_with(&format!("character {place}")), "{text}");
    }
    assert!("[0]".repeat(MAX_DEPTH).parse::<Path>().is_ok() && "[0]".repeat(MAX_DEPTH + 1).parse::<Path>().is_err());
}

#[test]
fn a_path_covers_itself_and_what_is_below_it() {
    assert!(path("a").covers(&path("a")) && path("a.*.c").covers(&path("a[0].c.d")));
    assert!(!path("a.b").covers(&path("a")) && !path("a").covers(&path("ab")) && !path(r#"["*"]"#).covers(&path("a")));
}

#[test]
fn a_urn_carries_its_ancestors_types_but_not_the_roots() {
    let root = Urn::new("dev", "shop", None, "pulumi:pulumi:Stack", "shop-dev").unwrap();
    let site = Urn::new("dev", "shop", Some(&root), "my:Site", "site").unwrap();
    let child = Urn::new("dev", "shop", Some(&site), "pulumi:providers:aws", "a::b").unwrap();
    assert_eq!(child.as_str(), "urn:pulumi:dev::shop::my:Site$pulumi:providers:aws::a::b");
    assert!(child.is_provider() && !site.is_provider());
    assert_eq!(
        site.renamed("new").unwrap().moved("prod", "mall").unwrap().as_str(),
        "urn:pulumi:prod::mall::my:Site::new"
    );
}

#[test]
fn a_bad_urn_is_refused() {
    for text in [
        "",
        "a::b::c::d",
        "urn:pulumi:a::b::c",
        "urn:pulumi:a::b::c::",
        "urn:pulumi:::b::c::d",
        "urn:pulumi:a::b::c$::d",
    ] {
        assert!(text.parse::<Urn>().is_err(), "{text}");
    }
}

#[test]
fn a_type_names_its_package() {
    assert_eq!(["aws_vpc", "aws:ec2_x:Vpc", "pulumi:providers:aws", "aws"].map(package_of), ["aws"; 4]);
}

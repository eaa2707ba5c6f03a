//! A URN keeps its text, and gives back the parts that it was made from.

#![no_main]

use stepwright_model::{Urn, package_of};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parent = text.lines().next().and_then(|line| {
        let urn: Urn = line.parse().ok()?;
        assert_eq!(urn.as_str(), line);
        assert_eq!(urn.renamed(urn.name()).as_ref(), Ok(&urn));
        assert!(urn.type_name().contains(package_of(urn.type_name())));
        Some(urn)
    });
    if let [.., stack, project, type_name, name] = text.lines().collect::<Vec<_>>()[..]
        && let Ok(urn) = Urn::new(stack, project, parent.as_ref(), type_name, name)
    {
        assert_eq!([urn.stack(), urn.project(), urn.type_name(), urn.name()], [stack, project, type_name, name]);
        assert_eq!(urn.as_str().parse(), Ok(urn));
    }
});

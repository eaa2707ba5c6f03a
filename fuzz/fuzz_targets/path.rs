//! A path reads back from its own text, whatever its keys hold.

#![no_main]

use stepwright_model::{Path, Segment};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(path) = text.parse::<Path>() {
        assert!(path.covers(&path));
        reads_back(path);
    }
    reads_back(Path::key(text).join(Segment::Index(text.len())).join(Segment::Key(text.into())));
});

fn reads_back(path: Path) {
    assert_eq!(path.to_string().parse(), Ok(path));
}

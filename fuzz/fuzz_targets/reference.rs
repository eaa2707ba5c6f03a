//! Any text can be escaped, and a string with references reads back from its pieces.

#![no_main]

use stepwright_model::{Path, Segment};
use stepwright_yaml::internals::{Piece, escape, pieces};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let literal = Vec::from_iter((!text.is_empty()).then(|| Piece::Text(text.into())));
    assert_eq!(pieces(&escape(text)), Ok(literal));
    match pieces(text) {
        Ok(found) => {
            for piece in &found {
                if let Piece::Reference { place, .. } = piece {
                    assert!(text[place.clone()].starts_with("${") && text[place.clone()].ends_with('}'));
                }
            }
            let again = pieces(&written(&found).concat()).expect("what was written can be read");
            assert_eq!(written(&again), written(&found));
        }
        Err(malformed) => assert!(text[malformed.place].starts_with("${")),
    }
});

fn written(pieces: &[Piece]) -> Vec<String> {
    let write = |piece: &Piece| match piece {
        Piece::Text(text) => escape(text),
        Piece::Reference { name, path, .. } => {
            let whole: Path = [Segment::Key(name.clone())].into_iter().chain(path.segments().to_vec()).collect();
            format!("${{{whole}}}")
        }
    };
    pieces.iter().map(write).collect()
}

//! No module of the crate uses one that `lib.rs` declares after it.

use std::fs;
use std::path::Path;

fn source_below(folder: &Path) -> String {
    let read = |path: &Path| match path.is_dir() {
        true => source_below(path),
        false => fs::read_to_string(path).unwrap(),
    };
    folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

#[test]
fn modules_use_only_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declarations = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers: Vec<&str> = declarations
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(layers.len() > 5);
    for (place, layer) in layers.iter().enumerate() {
        let source = source_below(&root.join(layer));
        for later in &layers[place + 1..] {
            assert!(!source.contains(&format!("crate::{later}")), "{layer} uses {later}");
        }
    }
}

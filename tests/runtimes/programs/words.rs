// Spends its time in HashMap, which the standard library takes from another crate.
use std::collections::HashMap;

fn count(words: u64) -> usize {
    let mut seen = HashMap::new();
    for word in 0..words {
        *seen.entry(word % 1000).or_insert(0) += 1;
    }
    seen.len()
}

fn main() {
    println!("{}", count(2_000_000));
}

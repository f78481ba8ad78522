// Instantiates the standard collections for several types, which keeps every stage of rustc busy.
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

fn exercise<T: Clone + Debug + Hash + Ord>(items: &[T]) {
    let mut counts: HashMap<T, usize> = HashMap::new();
    items.iter().for_each(|item| *counts.entry(item.clone()).or_default() += 1);
    let mut ordered: BTreeMap<T, usize> = counts.into_iter().collect();
    ordered.retain(|_, count| *count > 1);
    let heap: BinaryHeap<T> = ordered.into_keys().collect();
    println!("{:?}", heap.into_sorted_vec().into_iter().collect::<VecDeque<T>>());
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    exercise(&words);
    exercise(&words.iter().map(|word| (word.len(), word.chars().next())).collect::<Vec<_>>());
}

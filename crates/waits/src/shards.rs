//! Typed exchanges between shards. Nothing that a shard gives to itself is encoded.

use parlens_model::Exchange;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;

pub trait Parcel: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Parcel for T {}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("only sequences of known length are encoded")
}

fn decode<T: Parcel>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("all shards run the same program")
}

/// Returns what each shard has for this one.
pub fn all_to_all<T: Parcel>(exchange: &dyn Exchange, mut outgoing: Vec<T>) -> Vec<T> {
    if exchange.count() > 1 {
        let is_other = |shard| shard != exchange.position();
        let encoded = outgoing.iter().enumerate();
        let encoded =
            encoded.map(|(shard, part)| if is_other(shard) { encode(part) } else { vec![] });
        for (shard, bytes) in exchange.all_to_all(encoded.collect()).iter().enumerate() {
            if is_other(shard) {
                outgoing[shard] = decode(bytes);
            }
        }
    }
    outgoing
}

/// Every shard's items, in order of shard.
pub fn share<T: Parcel>(exchange: &dyn Exchange, own: Vec<T>) -> Vec<T> {
    if exchange.count() == 1 {
        return own;
    }
    let all = exchange.all_to_all(vec![encode(&own); exchange.count()]);
    all.iter().flat_map(|bytes| decode::<Vec<T>>(bytes)).collect()
}

/// Like [`share`] on the first shard, and empty on the others.
pub fn gather<T: Parcel>(exchange: &dyn Exchange, own: Vec<T>) -> Vec<T> {
    let mut outgoing = vec![own];
    outgoing.resize_with(exchange.count(), Vec::new);
    all_to_all(exchange, outgoing).into_iter().flatten().collect()
}

/// Every shard's amounts, added up by key.
pub fn sum_by<K: Parcel + Ord>(
    exchange: &dyn Exchange,
    own: impl IntoIterator<Item = (K, u64)>,
) -> BTreeMap<K, u64> {
    sums(share(exchange, sums(own).into_iter().collect()))
}

fn sums<K: Ord>(amounts: impl IntoIterator<Item = (K, u64)>) -> BTreeMap<K, u64> {
    let mut sums = BTreeMap::<K, u64>::new();
    for (key, amount) in amounts {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(amount);
    }
    sums
}

pub fn sum(exchange: &dyn Exchange, own: u64) -> u64 {
    share(exchange, vec![own]).into_iter().fold(0, u64::saturating_add)
}

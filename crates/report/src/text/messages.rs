//! Point-to-point messages: how large, and between whom.

use super::{Detail, table};
use crate::format::{bytes, count, counted, size_class};
use parlens_analysis::Profile;
use parlens_model::Messages;
use std::cmp::Reverse;

const TOP_SIZES: usize = 5;
const TOP_PAIRS: usize = 5;

pub fn section(profile: &Profile, detail: Detail) -> String {
    let all: Messages = profile.message_sizes.values().sum();
    if all.count == 0 {
        return String::new();
    }
    let mut sizes: Vec<_> = profile.message_sizes.iter().collect();
    sizes.sort_by_key(|(_, messages)| Reverse(messages.count));
    sizes.truncate(detail.rows(TOP_SIZES));
    sizes.sort_by_key(|&(up_to, _)| up_to);
    let mut pairs: Vec<_> = profile.communication.iter().collect();
    pairs.sort_by_key(|(_, messages)| Reverse((messages.bytes, messages.count)));
    pairs.truncate(detail.rows(TOP_PAIRS));

    let cells =
        |label: String, messages: &Messages| [label, count(messages.count), bytes(messages.bytes)];
    let rows = (0..sizes.len().max(pairs.len())).map(|position| {
        let size =
            sizes.get(position).map(|&(&up_to, messages)| cells(size_class(up_to), messages));
        let pair = pairs.get(position).map(|&(&(from, to), messages)| {
            cells(
                format!("{from} → {}", to.map_or("another job".into(), |rank| rank.to_string())),
                messages,
            )
        });
        size.unwrap_or_default().into_iter().chain(pair.unwrap_or_default()).collect()
    });
    let header = ["size up to", "messages", "bytes", "     from → to", "messages", "bytes"];
    let title = format!(
        "Messages: {} with {}, between {} of ranks",
        count(all.count),
        bytes(all.bytes),
        counted(profile.communication.len(), "ordered pair", "ordered pairs"),
    );
    format!("{title}\n{}", table(&header, header.len(), rows))
}

//! Shortens C++ names for narrow tables.

const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";
const QUALIFIERS: [&str; 5] = [" const", " volatile", " restrict", " &&", " &"];
/// The operators that look like brackets, each before any that it starts with.
const BRACKET_OPERATORS: [&str; 12] =
    ["()", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];

/// Drops parameter lists, qualifiers and ABI tags from a C++ name, and collapses its template
/// arguments to `<…>`. Other names are returned as they are.
pub fn short_name(name: &str) -> String {
    shorten(name).unwrap_or_else(|| name.to_owned())
}

/// Copies the name piece by piece, stepping over bracketed groups. Rust names have angle
/// brackets too, so the result counts only if something peculiar to C++ turned up.
fn shorten(name: &str) -> Option<String> {
    if name.contains("+0x") {
        return None;
    }
    let mut short = String::new();
    let mut is_cpp = false;
    let mut rest = name;
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(ANONYMOUS_NAMESPACE) {
            short.push_str(ANONYMOUS_NAMESPACE);
            (rest, is_cpp) = (after, true);
        } else if rest.starts_with("[abi:") {
            (rest, is_cpp) = (rest.split_once(']')?.1, true);
        } else if rest.starts_with('(') {
            (rest, is_cpp) = (after_qualifiers(after_group(rest)?), true);
        } else if rest.starts_with('<') {
            short.push_str("<…>");
            rest = after_group(rest)?;
        } else {
            let (token, after) = next_token(rest);
            short.push_str(token);
            rest = after;
        }
    }
    (is_cpp && !short.is_empty()).then_some(short)
}

/// Splits off a word, a whole operator name, an arrow or else one character.
fn next_token(text: &str) -> (&str, &str) {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (word, after) = text.split_at(text.find(|letter| !is_word(letter)).unwrap_or(text.len()));
    let length = match word {
        "operator" => {
            let operator = BRACKET_OPERATORS.iter().find(|symbol| after.starts_with(**symbol));
            word.len() + operator.map_or(0, |symbol| symbol.len())
        }
        "" if text.starts_with("->") => 2,
        "" => text.chars().next().map_or(0, char::len_utf8),
        _ => word.len(),
    };
    text.split_at(length)
}

/// What follows the group in round or angle brackets that `text` starts with.
fn after_group(mut text: &str) -> Option<&str> {
    let (mut round, mut angle) = (0_usize, 0_usize);
    loop {
        let (token, after) = next_token(text);
        match token {
            "" => return None,
            "(" => round += 1,
            ")" => round = round.checked_sub(1)?,
            // Within round brackets these may be comparisons, and need not be counted anyway.
            "<" if round == 0 => angle += 1,
            ">" if round == 0 => angle = angle.checked_sub(1)?,
            _ => {}
        }
        if round == 0 && angle == 0 {
            return Some(after);
        }
        text = after;
    }
}

fn after_qualifiers(mut text: &str) -> &str {
    while let Some(after) = QUALIFIERS.iter().find_map(|word| text.strip_prefix(word)) {
        text = after;
    }
    text
}

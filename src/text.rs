//! Formats user-supplied text for messages: quoting, escaping, truncation and spelling suggestions.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use unicode_ident::is_xid_continue;

/// Any label value, and any of Kueue's label keys, fits without truncation.
const MAX_VALUE_BYTES: usize = 72;
/// The maximum length of a Kubernetes object name.
const MAX_NAME_BYTES: usize = 253;
/// Among more similar candidates than this, only those that are one edit away are certain to be found.
const MAX_DISTANCE_COMPARISONS: usize = 500;

/// Escapes `value`, truncates it to [`MAX_VALUE_BYTES`] and wraps it in double quotes.
pub fn quote(value: &str) -> impl Display {
    fmt::from_fn(move |f| write!(f, "\"{}\"", escape_and_truncate(value, MAX_VALUE_BYTES, true)))
}

/// Like [`quote`] without the quotes, for values such as resource names.
pub fn escape(value: &str) -> impl Display {
    escape_and_truncate(value, MAX_VALUE_BYTES, false)
}

/// Escapes and truncates external text, such as a path or a parser error, for one terminal line.
pub fn escape_line(text: &str, max_bytes: usize) -> impl Display {
    escape_and_truncate(text, max_bytes, false)
}

/// Like [`escape_line`], but reuses `text` if it needs no escaping or truncation.
pub fn into_escaped_line(text: String, max_bytes: usize) -> String {
    if is_short_printable_ascii(&text, max_bytes) { text } else { escape_line(&text, max_bytes).to_string() }
}

/// Uses `fold` instead of `all`, because a loop without an early exit is vectorized.
fn is_short_printable_ascii(text: &str, max_bytes: usize) -> bool {
    text.len() <= max_bytes && text.bytes().fold(true, |is_printable, byte| is_printable & matches!(byte, b' '..=b'~'))
}

fn escape_and_truncate(text: &str, max_bytes: usize, is_quoted: bool) -> impl Display {
    fmt::from_fn(move |f| {
        if is_short_printable_ascii(text, max_bytes) && !(is_quoted && text.contains(['"', '\\'])) {
            return f.write_str(text);
        }
        let mut remaining_bytes = max_bytes;
        for c in text.chars() {
            // `escape_debug` escapes combining marks, which only helps in a quoted value that must match exactly.
            let is_verbatim = c == '\'' || (!is_quoted && (matches!(c, '"' | '\\') || is_xid_continue(c)));
            let byte_count = if is_verbatim { c.len_utf8() } else { c.escape_debug().map(char::len_utf8).sum() };
            let Some(difference) = remaining_bytes.checked_sub(byte_count) else {
                return f.write_str("...");
            };
            remaining_bytes = difference;
            if is_verbatim { f.write_char(c)? } else { c.escape_debug().fmt(f)? }
        }
        Ok(())
    })
}

/// Returns the candidate for which `name` is most likely a typo. Ties are broken alphabetically.
pub fn find_nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = name.to_ascii_lowercase();
    let mut remaining_comparisons = MAX_DISTANCE_COMPARISONS;
    let scored = candidates
        .into_iter()
        .filter_map(|candidate| Some((get_typo_distance(&name, candidate, &mut remaining_comparisons)?, candidate)));
    scored.min().map(|(_, candidate)| candidate)
}

/// Returns None if the lowercase `name` is not similar to `candidate`. Prefix and suffix matches rank after typos.
fn get_typo_distance(name: &str, candidate: &str, remaining_comparisons: &mut usize) -> Option<usize> {
    let has_uppercase = candidate.bytes().any(|byte| byte.is_ascii_uppercase());
    let candidate = if has_uppercase { Cow::Owned(candidate.to_ascii_lowercase()) } else { Cow::Borrowed(candidate) };
    let max_edit_count = (name.len() / 3).clamp(1, 3);
    let length_difference = name.len().abs_diff(candidate.len());
    if length_difference <= max_edit_count
        && let Some(edit_count) = count_edits(name, &candidate, remaining_comparisons)
        && edit_count <= max_edit_count
    {
        return Some(edit_count);
    }
    let is_abbreviation = name.len() >= 4 && (candidate.starts_with(name) || candidate.ends_with(name));
    let has_extra_suffix = candidate.len() >= 4 && name.starts_with(&*candidate);
    (is_abbreviation || has_extra_suffix).then_some(max_edit_count + length_difference)
}

/// The edit distance. None if it is above 3, or if it is above 1 and `remaining_comparisons` is used up.
fn count_edits(a: &str, b: &str, remaining_comparisons: &mut usize) -> Option<usize> {
    let prefix_length = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a.as_bytes()[prefix_length..], &b.as_bytes()[prefix_length..]);
    let suffix_length = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[..a.len() - suffix_length], &b[..b.len() - suffix_length]);
    match (a, b) {
        ([], rest) | (rest, []) => return Some(rest.len()),
        ([_], [_]) => return Some(1),
        ([a, b], [c, d]) if (a, b) == (d, c) => return Some(1),
        _ if *remaining_comparisons == 0 => return None,
        _ => {}
    }
    // An edit adds at most one byte value and removes at most one, which is much faster to test than the distance.
    let to_byte_set = |bytes: &[u8]| bytes.iter().fold(0u64, |set, byte| set | 1 << (byte % 64));
    if (to_byte_set(a) ^ to_byte_set(b)).count_ones() > 6 {
        return None;
    }
    *remaining_comparisons -= 1;
    Some(strsim::osa_distance(&String::from_utf8_lossy(a), &String::from_utf8_lossy(b)))
}

/// Returns ` Did you mean "main"?`, or an empty string if no candidate is similar to `name`.
pub fn format_suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    find_nearest(name, candidates).map_or_default(|nearest| format!(" Did you mean {}?", quote(nearest)))
}

/// Pluralizes `noun`: `1 file`, `2 files`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_and_quotes_are_escaped() {
        assert_eq!(quote("a\n\u{1b}[31m\"é\u{202e}'").to_string(), r#""a\n\u{1b}[31m\"é\u{202e}'""#);
        assert_eq!(escape_line("say \"no\"\t", 99).to_string(), r#"say "no"\t"#);
    }

    #[test]
    fn combining_marks_are_escaped_only_in_quoted_values() {
        for text in ["cafe\u{301}.yaml", "कृपया संपर्क करें", "ติดต่อผู้ดูแล"]
        {
            assert_eq!(escape_line(text, 99).to_string(), text);
        }
        assert_eq!(escape_line("a\u{202e}\u{2066}\u{200b}", 99).to_string(), r"a\u{202e}\u{2066}\u{200b}");
        assert_eq!(quote("e\u{301}").to_string(), r#""e\u{301}""#);
    }

    #[test]
    fn long_value_is_truncated() {
        assert_eq!(quote(&"é".repeat(500)).to_string(), format!("\"{}...\"", "é".repeat(MAX_VALUE_BYTES / 2)));
    }

    #[test]
    fn only_similar_name_is_suggested() {
        assert_eq!(find_nearest("mian", ["other", "main"]), Some("main"));
        assert_eq!(find_nearest("queue", ["local-queue-name", "queue-name"]), Some("queue-name"));
        assert_eq!(find_nearest("MAIN", ["main"]), Some("main"));
        assert_eq!(find_nearest("gpu", ["main", "other"]), None);
    }

    #[test]
    fn single_edit_is_found_among_many_similar_names() {
        let names: Vec<_> = (0..10_000).map(|index| format!("queue-{index}")).collect();
        assert_eq!(find_nearest("qeueu-999", names.iter().map(String::as_str).rev().skip(9000)), Some("queue-999"));
        assert_eq!(find_nearest("qeuue-9999", names.iter().map(String::as_str)), Some("queue-9999"));
    }
}

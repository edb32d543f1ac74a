//! Classifies text that is not parsed, or that failed to parse.

/// Whether `text` has the key `apiVersion`, or the key `kind` with a capitalized value, in YAML or JSON.
pub fn has_manifest_keys(text: &str) -> bool {
    // UTF-16 without a byte order mark has a NUL beside each ASCII character.
    if text.contains('\0') {
        return has_manifest_keys(&text.replace('\0', ""));
    }
    list_values(text, "apiVersion").next().is_some()
        || list_values(text, "kind").any(|value| value.starts_with(|first: char| first.is_ascii_uppercase()))
}

/// The text after each occurrence of `key` as a key, without the opening quote.
fn list_values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let is_padding = |character: char| character.is_whitespace() || matches!(character, '"' | '\'');
    text.match_indices(key).filter_map(move |(offset, _)| {
        let is_word_start = !text[..offset].ends_with(|last: char| last.is_alphanumeric() || matches!(last, '_' | '-'));
        let value = text[offset + key.len()..].trim_start_matches(is_padding).strip_prefix(':')?;
        is_word_start.then(|| value.trim_start_matches(is_padding))
    })
}

/// Whether `line` has a Go template, Jinja, Terraform or ERB expression outside a comment.
pub fn has_template_syntax(line: &str) -> bool {
    let code = line.split(" #").next().filter(|code| !code.starts_with('#')).unwrap_or_default();
    ["{{", "{%", "%{", "<%"].iter().any(|opening| code.contains(opening)) || code.trim_start().starts_with('$')
}

/// Whether `value` contains a variable that a tool or the reader is to replace: `$NAME`, `${name}`, `$(NAME)`,
/// `{{ name }}`, `<name>` or a Chainsaw expression such as `($name)`.
pub fn has_placeholder(value: &str) -> bool {
    let has_variable =
        value.split('$').skip(1).any(|rest| rest.starts_with(|first: char| matches!(first, '{' | '(' | 'A'..='Z')));
    let is_name = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|part| part.is_alphanumeric() || "-_ .".contains(part))
    };
    let has_angle_brackets =
        value.split('<').skip(1).any(|rest| rest.split_once('>').is_some_and(|(name, _)| is_name(name)));
    let is_expression = value.starts_with('(') && value.ends_with(')');
    has_variable || is_expression || has_angle_brackets || value.contains("{{")
}

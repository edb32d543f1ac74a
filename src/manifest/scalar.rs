//! Resolves the type of a plain (unquoted) YAML scalar as kubectl does, by the rules of YAML 1.1.

/// Returns the JSON literal for a null, boolean or number, or None for a string.
pub fn resolve_plain_scalar(plain: &str) -> Option<String> {
    let literal = match plain {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => "true",
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => "false",
        _ if plain.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            return parse_number(plain);
        }
        _ => return None,
    };
    Some(literal.to_owned())
}

fn parse_number(plain: &str) -> Option<String> {
    let text = plain.replace('_', "");
    let unsigned = text.trim_prefix(['+', '-']);
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o" | "0O", digits)) => (digits, 8),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (unsigned, if unsigned.starts_with('0') { 8 } else { 10 }),
    };
    if let Some(magnitude) = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')) {
        return Some((i128::from(magnitude) * if text.starts_with('-') { -1 } else { 1 }).to_string());
    }
    // Like Go, Rust formats an integral float without a decimal point, so `1e3` is valid in an integer field.
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(|float| float.to_string())
}

#[cfg(test)]
mod tests {
    use super::resolve_plain_scalar;

    #[test]
    fn plain_scalars_resolve_as_in_kubectl() {
        for (plain, json) in
            [("yes", "true"), ("Off", "false"), ("~", "null"), ("0644", "420"), ("0x1F", "31"), ("1_000", "1000")]
        {
            assert_eq!(resolve_plain_scalar(plain).as_deref(), Some(json), "{plain}");
        }
        for (plain, json) in [(".5", "0.5"), ("1e9", "1000000000"), ("2.0", "2"), ("089", "89"), ("-0", "0")] {
            assert_eq!(resolve_plain_scalar(plain).as_deref(), Some(json), "{plain}");
        }
        for plain in ["500m", "1Gi", "1.2.3", "2027-01-02", "12:30", "yEs", "-", ".", "+inf", "0x+1", "1e999", "0é"] {
            assert_eq!(resolve_plain_scalar(plain), None, "{plain}");
        }
    }
}

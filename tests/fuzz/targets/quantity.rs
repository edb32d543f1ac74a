//! Two quantities with a space between them: parsing, arithmetic and formatting.
#![no_main]

use kueue_usher::job::quantity::Quantity;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let (a, b) = text.split_once(' ').unwrap_or((text, "1"));
    let (Some(a), Some(b)) = (parse_quantity(a), parse_quantity(b)) else { return };
    assert_eq!(a.saturating_add(b), b.saturating_add(a));
    assert_eq!(a.saturating_mul(b), b.saturating_mul(a));
    assert_eq!(a.saturating_mul(Quantity::units(1)), a);
    assert_eq!(a.saturating_sub(b).cmp(&Quantity::ZERO), a.cmp(&b));
    for resource in ["cpu", "memory"] {
        let counted = a.round_up_for(resource);
        assert_eq!(counted.round_up_for(resource), counted);
        assert!(a > b || counted <= b.round_up_for(resource), "rounding changed an order");
        for amount in [a, counted, a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)] {
            let formatted = amount.format_for(resource).to_string();
            // Kubernetes caps what it reads with a binary suffix.
            if amount.to_f64().abs() < 9e18 {
                assert_eq!(formatted.parse(), Ok(amount), "{formatted}");
            }
        }
    }
});

fn parse_quantity(text: &str) -> Option<Quantity> {
    let amount: Quantity = text.parse().ok()?;
    assert_eq!(serde_json::from_str(&format!("\"{text}\"")).ok(), Some(amount));
    // Without a suffix it is a float too, and Rust's parser is the reference.
    if let Some(float) = text.parse::<f64>().ok().filter(|float| float.abs() < 1e28) {
        assert!((amount.to_f64() - float).abs() <= 2e-9 + float.abs() * 1e-12, "{amount:?} is not {float}");
    }
    Some(amount)
}

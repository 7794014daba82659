//! The type that go-yaml, kubectl's parser, gives to a scalar.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// `tag` is in its long form. An error is a sentence.
pub fn resolve(text: &str, tag: Option<&str>, is_plain: bool) -> Result<Value, String> {
    let Some(tag) = tag else { return if is_plain { infer(text) } else { Ok(text.into()) } };
    let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
    let value = match name {
        "null" => Some(infer(text)?).filter(Value::is_null),
        "bool" => Some(infer(text)?).filter(Value::is_boolean),
        "int" => integer(&text.replace('_', "")),
        "float" => Some(infer(text)?).filter(Value::is_number),
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace('\n', ""));
            bytes.ok().map(|decoded| String::from_utf8_lossy(&decoded).into())
        }
        "timestamp" => {
            let date = text.split(['T', 't', ' ']).next().unwrap_or_default();
            jiff::civil::Date::strptime("%Y-%m-%d", date).ok().map(|_| text.into())
        }
        _ => Some(text.into()),
    };
    value.ok_or_else(|| format!("The value is not a valid !!{name}."))
}

/// Go writes a whole number without its fraction, so the API server takes `1.0` for an integer.
pub fn from_float(number: f64) -> Value {
    number.to_string().parse::<i64>().map_or_else(|_| number.into(), Value::from)
}

fn infer(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if [".nan", ".NaN", ".NAN"].contains(&text) || [".inf", ".Inf", ".INF"].contains(&sign(text).1) => {
            return Err(format!("{text} is a number that Kubernetes cannot store; quote it."));
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn number(text: &str) -> Option<Value> {
    let bare = text.replace('_', "");
    let is_digit = |c: char| c.is_ascii_digit();
    match text.chars().next()? {
        '0'..='9' | '+' | '-' => integer(&bare).or_else(|| float(&bare)),
        // After a leading point, an underscore may stand only between digits.
        '.' if text.split('_').skip(1).all(|part| part.starts_with(is_digit))
            && text.rsplit('_').skip(1).all(|part| part.ends_with(is_digit)) =>
        {
            float(&bare)
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let (sign, rest) = sign(text);
    let (radix, digits) = match rest.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if rest.starts_with('0') => (8, rest),
        _ => (10, rest),
    };
    // go-yaml takes a sign after the prefix of a binary number, and nowhere else.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let signed = i64::from_str_radix(&format!("{sign}{digits}"), radix).ok().map(Value::from);
    signed.or_else(|| {
        if sign.is_empty() { u64::from_str_radix(digits, radix).ok().map(Value::from) } else { None }
    })
}

/// A float that overflows stays a string, as a commit such as `12e4567` does.
fn float(text: &str) -> Option<Value> {
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map(from_float)
}

fn sign(text: &str) -> (&str, &str) {
    text.split_at(usize::from(text.starts_with(['+', '-'])))
}

//! Finding a secret that a text holds in an encoded form.
//!
//! The text is decoded, and not the secret encoded: encoders differ in what they escape, and a state may have
//! more secrets than there is memory for several forms of each.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;

use crate::runner::report::names::dictionary::{Dictionary, SHORTEST};

#[derive(Clone, Copy)]
enum Encoding {
    /// A string in JSON or HCL.
    Quoted,
    Url,
    Base64,
}

/// From the outermost to the innermost; any layer may be missing. For example, a plan quotes a string that
/// contains base64-encoded JSON.
const LAYERS: [Encoding; 4] = [Encoding::Quoted, Encoding::Url, Encoding::Base64, Encoding::Quoted];
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

type Found<'a> = &'a mut dyn FnMut(Range<usize>);
/// If the rest of a text begins with an escape sequence, returns the sequence's length and decoded bytes.
type Unescape = fn(&[u8]) -> Option<(usize, Vec<u8>)>;

/// The places where `text` holds one of `secrets`, plain or encoded, in no order.
pub fn find(secrets: &Dictionary, text: &[u8]) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    if !secrets.is_empty() {
        search(secrets, text, &LAYERS, &mut |place| places.push(place));
    }
    places
}

fn search(secrets: &Dictionary, text: &[u8], layers: &[Encoding], found: Found) {
    let Some((outermost, inner)) = layers.split_first() else { return secrets.find(text).for_each(found) };
    search(secrets, text, inner, found);
    match outermost {
        Encoding::Quoted => {
            let has_escapes = |line: &[u8]| line.iter().any(|byte| matches!(byte, b'\\' | b'$' | b'%'));
            for line in runs(text, |byte| byte != b'\n').filter(|line| has_escapes(&text[line.clone()])) {
                search_unescaped(secrets, text, line, unquote, inner, found);
            }
        }
        Encoding::Url => {
            for word in runs(text, |byte| !byte.is_ascii_whitespace()) {
                // A plus is a space in a query, and a plus anywhere else.
                for (sign, unescape) in [(b'%', unescape_path as Unescape), (b'+', unescape_query)] {
                    if text[word.clone()].contains(&sign) {
                        search_unescaped(secrets, text, word.clone(), unescape, inner, found);
                    }
                }
            }
        }
        Encoding::Base64 => {
            let is_digit =
                |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
            runs(text, is_digit).for_each(|run| search_base64(secrets, text, run, inner, found));
        }
    }
}

/// The ranges of `text` whose bytes all satisfy `belongs` and that are long enough to hold a secret.
fn runs(text: &[u8], belongs: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    text.split(move |byte| !belongs(*byte)).filter_map(move |run| {
        let start = next;
        next += run.len() + 1;
        (run.len() > SHORTEST).then_some(start..start + run.len())
    })
}

fn search_unescaped(
    secrets: &Dictionary,
    text: &[u8],
    within: Range<usize>,
    unescape: Unescape,
    inner: &[Encoding],
    found: Found,
) {
    // `origins` holds the offset in `text` of each decoded byte, and of the end.
    let mut decoded = Vec::new();
    let mut origins = Vec::new();
    let mut at = within.start;
    while at < within.end {
        let length = match unescape(&text[at..within.end]) {
            Some((length, bytes)) => {
                decoded.extend(bytes);
                length
            }
            None => {
                decoded.push(text[at]);
                1
            }
        };
        origins.resize(decoded.len(), at);
        at += length;
    }
    origins.push(within.end);
    if decoded != text[within] {
        search(secrets, &decoded, inner, &mut |place| found(origins[place.start]..origins[place.end]));
    }
}

/// Other digits may come before the base64, as in a path, so each of the four alignments is tried.
fn search_base64(secrets: &Dictionary, text: &[u8], run: Range<usize>, inner: &[Encoding], found: Found) {
    let standard = |digit: &u8| match digit {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    };
    let digits: Vec<u8> = text[run.clone()].iter().map(standard).collect();
    for skipped in 0..4 {
        let rest = digits.get(skipped..).unwrap_or_default();
        // A single digit is less than a byte.
        let whole = &rest[..rest.len() - usize::from(rest.len() % 4 == 1)];
        if whole.len() * 3 / 4 < SHORTEST {
            return;
        }
        let start = run.start + skipped;
        search(secrets, &BASE64.decode(whole).unwrap_or_default(), inner, &mut |place| {
            found(start + place.start * 4 / 3..start + (place.end * 4).div_ceil(3));
        });
    }
}

fn unquote(rest: &[u8]) -> Option<(usize, Vec<u8>)> {
    let (length, character) = match rest {
        [b'\\', b'n', ..] => (2, '\n'),
        [b'\\', b'r', ..] => (2, '\r'),
        [b'\\', b't', ..] => (2, '\t'),
        [b'\\', same @ (b'\\' | b'"' | b'\'' | b'/'), ..] => (2, char::from(*same)),
        [b'\\', b'u', digits @ ..] => (6, char::from_u32(hexadecimal(digits.get(..4)?)?)?),
        [b'$', b'$', b'{', ..] => (2, '$'),
        [b'%', b'%', b'{', ..] => (2, '%'),
        _ => return None,
    };
    Some((length, character.to_string().into_bytes()))
}

fn unescape_path(rest: &[u8]) -> Option<(usize, Vec<u8>)> {
    let [b'%', digits @ ..] = rest else { return None };
    Some((3, vec![hexadecimal(digits.get(..2)?)?.try_into().ok()?]))
}

fn unescape_query(rest: &[u8]) -> Option<(usize, Vec<u8>)> {
    if let [b'+', ..] = rest { Some((1, vec![b' '])) } else { unescape_path(rest) }
}

fn hexadecimal(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| Some(number * 16 + char::from(*digit).to_digit(16)?))
}

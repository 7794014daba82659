//! The end of a text that grows line by line.

use std::collections::VecDeque;

pub const MAX_BYTES: usize = 128 * 1024;

#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    /// How many lines have been dropped whole.
    lines_dropped: usize,
    is_first_line_cut: bool,
}

impl Tail {
    pub fn push(&mut self, line: &str) {
        self.bytes.extend(line.bytes().chain([b'\n']));
        for byte in self.bytes.drain(..self.bytes.len().saturating_sub(MAX_BYTES)) {
            self.is_first_line_cut = byte != b'\n';
            self.lines_dropped += usize::from(byte == b'\n');
        }
    }

    /// Returns the number of omitted lines and the remaining text. A truncated line is omitted, because the
    /// mask does not recognize half a secret.
    pub fn read(&self) -> (usize, String) {
        let cut =
            if self.is_first_line_cut { self.bytes.iter().position(|byte| *byte == b'\n') } else { None };
        let bytes: Vec<u8> = self.bytes.iter().skip(cut.map_or(0, |end| end + 1)).copied().collect();
        (self.lines_dropped + usize::from(cut.is_some()), String::from_utf8_lossy(&bytes).into_owned())
    }
}

//! Feeds libyaml-safer a little at a time, as it copies all that it is offered, at four bytes a character.

use std::io::{self, BufRead, Read};

const CHUNK_BYTES: usize = 16 << 10;

/// Offers a text in parts that end between characters.
pub(super) struct Chunks<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Chunks<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }
}

impl BufRead for Chunks<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let end = self.text.ceil_char_boundary(self.offset + CHUNK_BYTES);
        Ok(&self.text.as_bytes()[self.offset..end])
    }

    fn consume(&mut self, bytes: usize) {
        self.offset += bytes;
    }
}

impl Read for Chunks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

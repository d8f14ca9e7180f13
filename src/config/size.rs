//! Sizes as people write them in flags.

use bytesize::ByteSize;

use crate::domain::Parsed;

pub fn size(text: &str) -> Parsed<u64> {
    text.trim().parse().map(|ByteSize(bytes)| bytes).map_err(|_| "give a size such as 512KiB, 10MiB or 1GiB".into())
}

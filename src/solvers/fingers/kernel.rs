//! Counting bytes by finger.
//!
//! Plainly: look up each byte's finger and add one to that finger's count. Each addition then
//! waits for the one before, so both ways here keep the eight counts side by side instead.

use fearless_simd::{Level, dispatch, prelude::*, u8x16};

use crate::text::sum_lanes;

#[derive(Debug, PartialEq)]
pub(super) struct Tables {
    /// For each ASCII byte, bit `f` is set if finger `f` presses it.
    bits: [u8; 128],
    /// For each byte, byte `f` of the number is 1 if finger `f` presses it.
    ones: [u64; 256],
}

impl Tables {
    /// The keys are printable ASCII, each under one finger.
    pub fn new(fingers: &[String]) -> Self {
        let mut tables = Self { bits: [0; 128], ones: [0; 256] };
        for (finger, keys) in fingers.iter().enumerate() {
            for key in keys.to_lowercase().bytes().chain(keys.to_uppercase().bytes()) {
                tables.bits[usize::from(key)] = 1 << finger;
                tables.ones[usize::from(key)] = 1 << (8 * finger);
            }
        }
        tables
    }

    pub fn finger(&self, byte: u8) -> Option<usize> {
        Some(self.bits.get(usize::from(byte))?.checked_ilog2()? as usize)
    }
}

pub(super) fn count(level: Level, tables: &Tables, bytes: &[u8], presses: &mut [u64; 8]) {
    let rest = match has_byte_shuffle(level) {
        true => dispatch!(level, simd => count_vectors(simd, tables, bytes, presses)),
        false => bytes,
    };
    count_packed(tables, rest, presses);
}

/// Whether the processor can shuffle bytes. An emulated shuffle is slower than scalar code.
fn has_byte_shuffle(level: Level) -> bool {
    cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => level.as_sse4_2().is_some(),
        _ => !level.is_fallback(),
    }
}

/// Eight counts of one byte each are added as one number, and emptied before any can overflow.
fn count_packed(tables: &Tables, bytes: &[u8], presses: &mut [u64; 8]) {
    for run in bytes.chunks(u8::MAX.into()) {
        let packed: u64 = run.iter().map(|&byte| tables.ones[usize::from(byte)]).sum();
        for (total, count) in presses.iter_mut().zip(packed.to_le_bytes()) {
            *total += u64::from(count);
        }
    }
}

/// Counts whole groups of vectors, and returns the bytes left over.
///
/// Each byte becomes its finger's bit, so the task is to count how often each of eight bits is
/// set. `ones`, `twos` and `fours` hold those counts in binary, one digit each, for every bit of
/// every lane. Only the carry out of `fours`, once in eight vectors, is taken apart by finger.
#[inline(always)]
fn count_vectors<'b, S: Simd>(
    simd: S,
    tables: &Tables,
    bytes: &'b [u8],
    presses: &mut [u64; 8],
) -> &'b [u8] {
    let lanes = S::u8s::LEN;
    let (groups, rest) = bytes.split_at(bytes.len() - bytes.len() % (8 * lanes));
    let zero = S::u8s::splat(simd, 0);
    let mut rows = [zero; 6];
    for (row, bits) in rows.iter_mut().zip(tables.bits[0x20..].chunks(16)) {
        *row = S::u8s::block_splat(u8x16::from_slice(simd, bits));
    }

    // A lane of `eights` grows by at most one for each group.
    for run in groups.chunks(usize::from(u8::MAX) * 8 * lanes) {
        let (mut ones, mut twos, mut fours, mut eights) = (zero, zero, zero, [zero; 8]);
        for group in run.chunks_exact(8 * lanes) {
            let mut new_fours = [zero; 2];
            for (carry, half) in new_fours.iter_mut().zip(group.chunks_exact(4 * lanes)) {
                let mut new_twos = [zero; 2];
                for (carry, pair) in new_twos.iter_mut().zip(half.chunks_exact(2 * lanes)) {
                    let first = finger_bits(simd, &rows, &pair[..lanes]);
                    let second = finger_bits(simd, &rows, &pair[lanes..]);
                    *carry = add::<S>(&mut ones, [first, second]);
                }
                *carry = add::<S>(&mut twos, new_twos);
            }
            let new_eights = add::<S>(&mut fours, new_fours);
            for (finger, count) in (0..).zip(&mut eights) {
                *count += new_eights >> finger & 1;
            }
        }
        for ((finger, total), eights) in (0..).zip(presses.iter_mut()).zip(eights) {
            let [one, two, four] = [ones >> finger & 1, twos >> finger & 1, fours >> finger & 1];
            *total += 8 * sum_lanes(eights.as_slice())
                + sum_lanes((one + (two << 1) + (four << 2)).as_slice());
        }
    }
    rest
}

/// A shuffle looks up 16 entries, so the low four bits are looked up in each of the six rows of
/// printable ASCII, and the high four choose among the results.
#[inline(always)]
fn finger_bits<S: Simd>(simd: S, rows: &[S::u8s; 6], bytes: &[u8]) -> S::u8s {
    let bytes = S::u8s::from_slice(simd, bytes);
    let (column, in_odd_row) = (bytes & 0x0f, (bytes & 0x10).simd_eq(0x10));
    let mut bits = S::u8s::splat(simd, 0);
    for (pair, first) in rows.chunks_exact(2).zip([0x20, 0x40, 0x60]) {
        let even = pair[0].swizzle_dyn_within_blocks(column);
        let odd = pair[1].swizzle_dyn_within_blocks(column);
        // Bytes above 127 are negative here, so they keep the zero, as control characters do.
        let reaches_pair = bytes.cast_signed().simd_gt(first - 1);
        bits = reaches_pair.select(in_odd_row.select(odd, even), bits);
    }
    bits
}

/// A full adder on every bit at once: adds `a` and `b` to `digit`, and returns the carry.
#[inline(always)]
fn add<S: Simd>(digit: &mut S::u8s, [a, b]: [S::u8s; 2]) -> S::u8s {
    let carry = a & b | (a ^ b) & *digit;
    *digit ^= a ^ b;
    carry
}

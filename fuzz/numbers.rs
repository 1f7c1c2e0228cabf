//! Changes whole numbers in a text. Changing bytes seldom makes one that is both well formed and extreme.

const EDGES: &str = "0 -1 1 2 100 101 0.5 1e-40 1e308 NaN Infinity 65536 2147483647 2147483648 -2147483648 4294967295 \
                     3153600000000 281474976710656 9223372036854775807 -9223372036854775808 18446744073709551615";

/// `bytes` with the number that `seed` picks replaced by one at the edge of some type. `None` if there is no number.
pub fn with_edge(bytes: &[u8], seed: usize) -> Option<Vec<u8>> {
    let mut runs: Vec<_> = bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect();
    let numbers: Vec<_> = (0..runs.len()).filter(|&index| runs[index][0].is_ascii_digit()).collect();
    let edges: Vec<_> = EDGES.split(' ').collect();
    runs[numbers[(seed / edges.len()).checked_rem(numbers.len())?]] = edges[seed % edges.len()].as_bytes();
    Some(runs.concat())
}

//! Hadoop's token file, which also travels inside a launch context.

use prost::Message;

use super::{RpcError, field, messages};

/// The longest file that is read.
pub(crate) const LIMIT: usize = 1 << 20;

const MAGIC: &[u8] = b"HDTS";
const WHAT: &str = "the token file";

messages! {
    Token {
        1 identifier: required bytes,
        2 password: required bytes,
        3 kind: required string,
        4 service: required string,
    }
    Credentials { 1 tokens: repeated message<Entry>, 2 secrets: repeated message<Entry> }
    Entry { 1 alias: required bytes, 2 token: optional message<Token>, 3 secret: optional bytes }
}

impl Credentials {
    /// Reads either format.
    pub(crate) fn parse(file: &[u8]) -> Result<Self, RpcError> {
        if file.len() > LIMIT {
            return Err(RpcError::malformed(WHAT, format_args!("it is over the limit of {LIMIT} bytes")));
        }
        match file.strip_prefix(MAGIC) {
            Some([0, rest @ ..]) => {
                let mut reader = Reader(rest);
                let place =
                    |reader: &Reader<'_>| format!("it is cut short or garbled at byte {}", file.len() - reader.0.len());
                reader.credentials().ok_or_else(|| RpcError::malformed(WHAT, place(&reader)))
            }
            Some([1, rest @ ..]) => Self::decode_length_delimited(rest).map_err(|why| RpcError::malformed(WHAT, why)),
            Some([format, ..]) => Err(RpcError::malformed(WHAT, format_args!("its format is {format}, not 0 or 1"))),
            _ => Err(RpcError::malformed(WHAT, "it does not begin with HDTS and a format")),
        }
    }

    /// The last token of this kind.
    pub(crate) fn token(&self, kind: &str) -> Option<&Token> {
        self.tokens.iter().filter_map(|entry| entry.token.as_ref()).rfind(|token| token.kind == kind)
    }

    /// The file in format 0, which every version of Hadoop reads.
    pub(crate) fn to_file(&self) -> Vec<u8> {
        let mut file = [MAGIC, &[0]].concat();
        let tokens: Vec<_> = self.tokens.iter().filter_map(|it| Some((&it.alias, it.token.as_ref()?))).collect();
        write_number(&mut file, tokens.len());
        for (alias, Token { identifier, password, kind, service }) in tokens {
            write_strings(&mut file, &[alias, identifier, password, kind.as_bytes(), service.as_bytes()]);
        }
        write_number(&mut file, self.secrets.len());
        for entry in &self.secrets {
            write_strings(&mut file, &[&entry.alias, entry.secret()]);
        }
        file
    }
}

/// A first byte of `LONG_FORM - n` announces a number of `n` big-endian bytes. One below `0x80` is the number itself.
const LONG_FORM: u8 = 0x90;

fn write_number(file: &mut Vec<u8>, number: usize) {
    let bytes = (number as u64).to_be_bytes();
    let significant = &bytes[(number as u64 | 1).leading_zeros() as usize / 8..];
    file.extend((number >= 0x80).then(|| LONG_FORM - significant.len() as u8));
    file.extend(significant);
}

fn write_strings(file: &mut Vec<u8>, strings: &[&[u8]]) {
    for string in strings {
        write_number(file, string.len());
        file.extend(*string);
    }
}

/// What is left of a file in format 0.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn credentials(&mut self) -> Option<Credentials> {
        let mut credentials = Credentials::default();
        for _ in 0..self.number()? {
            let (alias, identifier, password) = (self.bytes()?, self.bytes()?, self.bytes()?);
            let token = Token { identifier, password, kind: self.text()?, service: self.text()? };
            credentials.tokens.push(Entry { alias, token: Some(token), secret: None });
        }
        for _ in 0..self.number()? {
            credentials.secrets.push(Entry { alias: self.bytes()?, token: None, secret: Some(self.bytes()?) });
        }
        Some(credentials)
    }

    /// A count or a length, so the negative forms are refused.
    fn number(&mut self) -> Option<usize> {
        match *self.0.split_off_first()? {
            small @ ..0x80 => Some(small.into()),
            first @ 0x88..LONG_FORM => {
                let bytes = self.0.split_off(..usize::from(LONG_FORM - first))?;
                bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)).try_into().ok()
            }
            _ => None,
        }
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let length = self.number()?;
        self.0.split_off(..length).map(<[u8]>::to_vec)
    }

    fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: &str = "YARN_AM_RM_TOKEN";

    /// Another service's token, the ApplicationMaster's, and a secret of 200 bytes.
    fn format_0() -> Vec<u8> {
        let other = b"\x02fs\x01i\x01p\x04HDFS\x03n:1";
        [b"HDTS\0\x02", &other[..], b"\0\x02id\x03pwd\x10", KIND.as_bytes(), b"\0\x01\x03key\x8f\xc8", &[7; 200]]
            .concat()
    }

    fn format_1() -> Vec<u8> {
        let token = [b"\x0a\x02id\x12\x03pwd\x1a\x10", KIND.as_bytes(), b"\x22\0"].concat();
        let secret = [&b"\x12\xd0\x01\x0a\x03key\x1a\xc8\x01"[..], &[7; 200]].concat();
        [&b"HDTS\x01\xf6\x01\x0a\x21\x0a\0\x12\x1d"[..], &token, &secret].concat()
    }

    #[test]
    fn case_2_either_format_yields_the_masters_token_beside_a_long_secret() {
        for file in [format_0(), format_1()] {
            let credentials = Credentials::parse(&file).unwrap();
            let token = credentials.token(KIND).unwrap();
            assert_eq!((&token.identifier[..], &token.password[..]), (&b"id"[..], &b"pwd"[..]));
            assert_eq!(credentials.secrets[0].secret(), [7; 200]);
        }
    }

    #[test]
    fn files_are_written_as_hadoop_writes_them() {
        assert_eq!(Credentials::parse(&format_0()).unwrap().to_file(), format_0());
        assert_eq!(Credentials::default().to_file(), b"HDTS\0\0\0");
    }

    #[test]
    fn case_3_a_file_that_is_cut_short_or_overstates_a_length_is_an_error() {
        for file in [format_0(), format_1()] {
            assert!((0..file.len()).all(|length| Credentials::parse(&file[..length]).is_err()));
        }
        let error = |file: &[u8]| Credentials::parse(file).err().unwrap().to_string();
        assert!(error(b"HDTS\0\x88\xff\xff\xff\xff\xff\xff\xff\xff").contains("at byte 14"));
        assert!(error(b"HDTS\0\x01\x8c\x7f\xff\xff\xff").contains("at byte 11"));
        assert!(error(b"HDTS\0\xff").contains("at byte 6"));
        assert!(error(b"HDTS\x02").contains("format is 2"));
        assert!(error(&vec![0; LIMIT + 1]).contains("over the limit"));
    }
}

use worsted::{
    records::*,
    token::{KeyKind, MasterClaims, MasterKey, NodeClaims, Secret, TokenError},
};

fn key(kind: KeyKind) -> MasterKey {
    Secret::from_seed(1).key(kind, Timestamp::ZERO, 0)
}

fn attempt() -> AttemptId {
    ApplicationId::new(Timestamp::ZERO, 1).attempt(1)
}

#[test]
fn any_changed_bit_or_missing_byte_voids_a_token() {
    let key = key(KeyKind::Master);
    let token = MasterClaims { attempt: attempt() }.sign(&key);
    let verify = |bytes: &[u8]| MasterClaims::verify(&AmRmToken::from_bytes(bytes), [&key]);
    assert!(verify(token.as_bytes()).is_ok());
    for bit in 0..token.as_bytes().len() * 8 {
        let mut bytes = token.as_bytes().to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(verify(&bytes).is_err(), "bit {bit}");
        assert!(verify(&token.as_bytes()[..bit / 8]).is_err(), "{} bytes", bit / 8);
    }
}

#[test]
fn a_token_of_one_kind_is_not_one_of_another_even_under_the_same_key() {
    let key = key(KeyKind::Node);
    let token = NodeClaims { attempt: attempt(), node: NodeId::new("n1", 1), user: "alice".into() }.sign(&key);
    assert_eq!(
        MasterClaims::verify(&AmRmToken::from_bytes(token.token.as_bytes()), [&key]),
        Err(TokenError::Malformed)
    );
}

#[test]
fn long_names_are_signed_whole() {
    let key = key(KeyKind::Node);
    let claims = NodeClaims { attempt: attempt(), node: NodeId::new("n".repeat(300), 1), user: "alice".into() };
    assert_eq!(NodeClaims::verify(&claims.sign(&key), [&key]), Ok(claims));
}

#[test]
fn debug_shows_no_secret() {
    let mut launch = Launch::command("./run").env("PASSWORD", "hunter2");
    launch.tokens = Opaque::from_bytes(&[211; 4]);
    launch.master_token = Some(AmRmToken::from_bytes(&[211; 4]));
    let shown = format!("{launch:?} {:?} {:?} {:?}", launch.tokens, launch.master_token, Secret::new([211; 32]));
    assert!(shown.contains("PASSWORD") && !shown.contains("hunter2") && !shown.contains("211"), "{shown}");
    assert!(!format!("{:?}", key(KeyKind::Master)).contains("bytes"));
}

use worsted::records::{Constraint, Namespace, ParseConstraintError, PlacementSpec, Scope, TaggedGroup};

fn group(tag: &str, count: u32, constraint: impl Into<Option<Constraint>>) -> TaggedGroup {
    TaggedGroup { tag: tag.into(), count, constraint: constraint.into() }
}

#[test]
fn a_spec_lists_tags_with_counts_and_optional_constraints() {
    let text = "zk(3),NOTIN,NODE,zk:hbase(5),AND(IN,RACK,zk:OR(CARDINALITY,NODE,hbase,0,2:java!=8)):idle(1)";
    let hbase = Constraint::count(Scope::Node, "hbase", 0..3).or(Constraint::not_attribute("java", "8"));
    let groups = vec![
        group("zk", 3, Constraint::not_with(Scope::Node, "zk")),
        group("hbase", 5, Constraint::with(Scope::Rack, "zk").and(hbase)),
        group("idle", 1, None),
    ];
    assert_eq!(text.parse(), Ok(PlacementSpec::Groups(groups)));
}

#[test]
fn spaces_case_and_a_last_colon_make_no_difference() {
    let tidy: PlacementSpec = "zk(3),NOTIN,NODE,zk:or(1),OR(IN,RACK,a:x=1)".parse().unwrap();
    assert_eq!(" zk ( 3 ) , notIn , Node , zk : or(1), or ( in,rack,a : x = 1 ) :\n".parse(), Ok(tidy));
}

#[test]
fn several_tags_must_all_hold_and_several_values_are_alternatives() {
    let apart =
        Constraint::not_with(Scope::Node, "a").and(Constraint::not_with(Scope::Node, Namespace::Others.tag("b")));
    assert_eq!("NOTIN,NODE,a,not-self/b".parse(), Ok(apart));
    assert_eq!("os=a,b".parse(), Ok(Constraint::attribute("os", "a").or(Constraint::attribute("os", "b"))));
    assert_eq!("os!=a,b".parse(), Ok(Constraint::not_attribute("os", "a").and(Constraint::not_attribute("os", "b"))));
    let alone = Constraint::attribute("nm.yarn.io/os", "a").and(Constraint::attribute("b", "c"));
    assert_eq!("AND(nm.yarn.io/os=a:b=c)".parse(), Ok(PlacementSpec::Everywhere(alone)));
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, place, part) in [
        ("", 1, ""),
        ("zk(x),NOTIN,NODE,zk", 4, "x"),
        ("zk(-1)", 4, "-1"),
        ("zk(3),NOTIN,HOST,zk", 13, "HOST"),
        ("zk(3),NOTIN,NODE", 7, "NOTIN,NODE"),
        ("zk(3) NOTIN,NODE,zk", 6, " NOTIN,NODE,zk"),
        ("zk=3,NOTIN,NODE,zk=4", 17, "zk=4"),
        ("é(3),IN,NODE,mine/zk", 14, "mine"),
        ("zk(3),CARDINALITY,NODE,zk,0,many", 29, "many"),
        ("zk(3),XOR(IN,NODE,a)", 7, "XOR"),
        ("zk(3),AND(IN,NODE,a", 10, "(IN,NODE,a"),
        ("zk(3)),IN,NODE,a", 6, "),IN,NODE,a"),
        ("zk(3):java=8", 7, "java=8"),
    ] {
        let error = text.parse::<PlacementSpec>().unwrap_err();
        let ParseConstraintError::Expected { at, found, .. } = &error else { panic!("{text}: {error}") };
        assert_eq!((*at, found.as_str()), (place, part), "{text}: {error}");
    }
}

#[test]
fn what_is_too_deep_too_wide_or_too_long_is_refused() {
    let nested = |levels: usize| format!("{}a=b{}", "AND(".repeat(levels - 1), ")".repeat(levels - 1));
    assert!(nested(Constraint::MAX_DEPTH).parse::<Constraint>().is_ok());
    let wide = |terms: usize| format!("NOTIN,NODE{}", ",a".repeat(terms - 1));
    assert!(wide(Constraint::MAX_TERMS).parse::<Constraint>().is_ok());
    for text in [nested(Constraint::MAX_DEPTH + 1), nested(10_000), wide(Constraint::MAX_TERMS + 1)] {
        assert!(matches!(text.parse::<Constraint>(), Err(ParseConstraintError::TooLarge(_))));
    }
    assert_eq!(nested(20_000).parse::<PlacementSpec>(), Err(ParseConstraintError::TooLong));
}

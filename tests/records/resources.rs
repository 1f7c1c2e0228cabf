use proptest::prelude::*;
use worsted::{
    records::{ParseResourceError, Resource, ResourceError, ResourceTypes, Unit},
    scheduler::Amounts,
};

#[test]
fn equal_sizes_are_equal_however_they_were_built() {
    let size = Resource::new(1024, 1).with("gpu", 2).with("fpga", 1);
    assert_eq!(
        Resource::ZERO.with("fpga", 1).with("gpu", 9).with("gpu", 2).with("memory", 1024).with("vcores", 1),
        size
    );
    assert_eq!(size.with("gpu", 0).with("fpga", 0), Resource::new(1024, 1));
}

#[test]
fn text_is_read_with_units_brackets_and_spaces() {
    assert_eq!(" [ memory-mb = 2 Gi , vcores=3, ] ".parse(), Ok(Resource::new(2048, 3)));
    assert_eq!("memory=1G".parse(), Ok(Resource::new(953, 0)));
    assert_eq!("gpu".parse::<Resource>(), Err(ParseResourceError::Entry { entry: "gpu".into() }));
    assert_eq!("gpu=1.5".parse::<Resource>(), Err(ParseResourceError::Entry { entry: "gpu=1.5".into() }));
    assert_eq!("memory=2GB".parse::<Resource>(), Err(ParseResourceError::Unit { unit: "GB".into() }));
    assert_eq!("a=1,".repeat(1000).parse::<Resource>(), Err(ParseResourceError::TooMany));
}

#[test]
fn a_cluster_converts_to_its_own_units_and_refuses_what_it_cannot_count() {
    let types = ResourceTypes::default().with("disk", Unit::Mebi).unwrap();
    let convert = |size: Resource| Amounts::from_resource(&size, &types).map(|amounts| amounts.to_resource(&types));
    assert_eq!(convert(Resource::ZERO.with_unit("disk", 2, Unit::Gibi)), Ok(Resource::ZERO.with("disk", 2048)));
    assert_eq!(convert(Resource::ZERO.with("gpu", 1)), Err(ResourceError::UnknownType("gpu".into())));
    assert_eq!(convert(Resource::ZERO.with_unit("disk", -1, Unit::Kibi)), Err(ResourceError::Negative("disk".into())));
    let huge = Resource::ZERO.with_unit("memory", i64::MAX, Unit::Pebi);
    assert_eq!(convert(huge), Err(ResourceError::TooLarge("memory-mb".into())));
}

#[test]
fn a_type_needs_a_fresh_well_formed_name() {
    let types = ResourceTypes::default().with("yarn.io/gpu", Unit::One).unwrap();
    for name in ["yarn.io/gpu", "memory-mb", "vcores", "", "1st", "a b"] {
        assert_eq!(types.clone().with(name, Unit::One), Err(ResourceError::BadName(name.into())));
    }
}

proptest! {
    #[test]
    fn a_size_parses_back_from_its_text(memory: i64, vcores: i64, gpus: i64, disk: i64) {
        let size = Resource::new(memory, vcores).with("gpu", gpus).with_unit("disk", disk, Unit::Tera);
        prop_assert_eq!(size.to_string().parse(), Ok(size));
    }
}

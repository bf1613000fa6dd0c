//! An arbitrary layout, with a description of it that owes nothing to rimeid.

use arbitrary::{Arbitrary, Error, Result, Unstructured};
use rimeid::Layout;

#[derive(Debug)]
pub struct Spec {
    pub layout: Layout,
    /// Name, width and whether it is a tag, from high bit to low.
    pub fields: Vec<(String, u32, bool)>,
    pub epoch_ms: u64,
    pub tick_ms: u64,
}

impl Arbitrary<'_> for Spec {
    fn arbitrary(input: &mut Unstructured<'_>) -> Result<Self> {
        let mut fields = vec![("time".to_owned(), 1, false), ("seq".to_owned(), 1, false)];
        for n in 0..input.int_in_range(0..=6)? {
            fields.insert(
                input.choose_index(fields.len() + 1)?,
                (format!("f{n}"), 1, input.arbitrary()?),
            );
        }
        let mut spare = 64 - fields.len() as u32;
        for (_, width, _) in &mut fields {
            let more = input.int_in_range(0..=spare)?;
            (*width, spare) = (*width + more, spare - more);
        }
        let epoch_ms = input.arbitrary::<u64>()? >> input.int_in_range(0..=63)?;
        let tick_ms = *input.choose(&[1, 2, 7, 10, 1000, 86_400_000])?;

        let parts = fields
            .iter()
            .map(|(name, width, tag)| format!("{name}:{width}{},", if *tag { ":tag" } else { "" }));
        let text = format!("{}epoch={epoch_ms},tick={tick_ms}ms", parts.collect::<String>());
        let time_bits = fields.iter().find(|field| field.0 == "time").unwrap().1;
        let ends_in_time =
            u128::from(epoch_ms) + (u128::from(tick_ms) << time_bits) <= u64::MAX.into();
        let layout = Layout::parse(&text);
        assert_eq!(layout.is_ok(), ends_in_time, "{text}");
        Ok(Self { layout: layout.map_err(|_| Error::IncorrectFormat)?, fields, epoch_ms, tick_ms })
    }
}

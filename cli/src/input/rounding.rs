//! Signs that IDs have lost their last digits. No one ID shows that, but a list of them does.

use std::collections::HashSet;

use rimeid::{Id, Layout, Role};

use super::sink::Place;

/// The significant digits that a spreadsheet keeps.
const SPREADSHEET_DIGITS: u32 = 15;
/// The most significant digits that JavaScript writes.
const JAVASCRIPT_DIGITS: u32 = 17;
/// How many suspects are remembered, so that one which comes again and again counts once.
const REMEMBERED: usize = 4096;

pub struct Verdict {
    pub message: String,
    /// If not, the list is too short to be sure.
    pub is_beyond_chance: bool,
}

#[derive(Default)]
pub struct Rounding {
    /// The bits of the seq if it is the lowest field, and otherwise none.
    low_seq_mask: u64,
    /// How many IDs are long enough to have lost digits.
    long: u64,
    cut: Tally,
    shortened: Tally,
    exact: Tally,
    suspects: HashSet<Id>,
}

/// How many IDs could have shown a sign, how many did, and how many would by chance.
#[derive(Default)]
struct Tally {
    tested: u64,
    found: u64,
    by_chance: f64,
    first: Option<(Place, Id)>,
}

impl Tally {
    #[inline]
    fn add(&mut self, place: Place, id: Id, is_found: bool, chance: f64) {
        self.tested += 1;
        self.by_chance += chance;
        if is_found {
            self.found += 1;
            self.first.get_or_insert((place, id));
        }
    }

    fn verdict(&self, total: u64, what: &str) -> Option<Verdict> {
        let found = self.found;
        let (place, id) = self.first?;
        let message = format!(
            "{found} of {total} IDs {what}; the first is {id}, {place}. Their lowest fields and \
             their repeats may be false; export them again as text"
        );
        Some(Verdict { message, is_beyond_chance: self.is_beyond_chance() })
    }

    /// Whether chance would give so many in fewer than one list of 1,000, by Chernoff's bound. The
    /// chances that are added up are the greatest possible, so false alarms are far rarer than that.
    fn is_beyond_chance(&self) -> bool {
        let tested = self.tested as f64;
        let found = self.found as f64;
        let expected = self.by_chance;
        let term =
            |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
        found > expected
            && term(found, expected) + term(tested - found, tested - expected) > 1000_f64.ln()
    }
}

impl Rounding {
    pub fn new(layout: &Layout) -> Self {
        let is_seq_lowest = layout.fields().last().is_some_and(|field| field.role() == Role::Seq);
        Self { low_seq_mask: if is_seq_lowest { layout.max_seq() } else { 0 }, ..Self::default() }
    }

    /// Looks for the zeros that a spreadsheet or JavaScript leaves at the end of a long number, and
    /// for the zero bits of a float that was printed in full.
    #[inline]
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the float is a rounded u64"
    )]
    pub fn check(&mut self, place: Place, id: Id) {
        /// The chance that an ID ends in this many zeros. Its seq may make it divisible by a
        /// power of 2, so only the fives are left to chance.
        const CHANCES: [f64; 6] = [1.0, 0.2, 0.04, 0.008, 0.0016, 0.00032];
        const POWERS: [u64; 6] = [1, 10, 100, 1000, 10_000, 100_000];
        /// By the number of leading zero bits, a generous chance that a float holds an ID exactly.
        const EXACT_CHANCES: [f64; 11] =
            [0.002, 0.004, 0.008, 0.016, 0.032, 0.063, 0.125, 0.25, 0.5, 0.75, 0.9];

        let value = id.get();
        let digits = value.checked_ilog10().unwrap_or(0) + 1;
        let Some(lost @ 1..) = digits.checked_sub(SPREADSHEET_DIGITS) else { return };
        // Many sound IDs end in ten zero bits, and few survive rounding with them.
        if value.trailing_zeros() >= 10 {
            self.long += 1;
            return;
        }
        // JavaScript writes a number other than the float's only for the sake of its zeros, and the
        // further it is from the float, the more.
        let distance = (value as f64 as u64).abs_diff(value);
        let zeros = digits.saturating_sub(JAVASCRIPT_DIGITS).max(1);
        let zeros = zeros + u32::from(distance * 2 > POWERS[zeros as usize]);
        let ends_in =
            |zeros: u32| value.is_multiple_of(10) && value.is_multiple_of(POWERS[zeros as usize]);
        let is_cut = ends_in(lost);
        let is_rounded =
            distance > 0 && ends_in(zeros) && (value as f64).to_string().parse() == Ok(value);
        // A float holds a sound ID too if its seq is 0, or if its lowest field is a round node.
        let shows_bits = value & self.low_seq_mask != 0 && value >> f64::MANTISSA_DIGITS != 0;
        if (is_cut || is_rounded || shows_bits && distance == 0) && self.has_seen(id) {
            return;
        }
        self.long += 1;
        self.cut.add(place, id, is_cut, CHANCES[lost as usize]);
        if distance > 0 {
            self.shortened.add(place, id, is_rounded, CHANCES[zeros as usize]);
        }
        if shows_bits {
            self.exact.add(place, id, distance == 0, EXACT_CHANCES[value.leading_zeros() as usize]);
        }
    }

    fn has_seen(&mut self, id: Id) -> bool {
        if self.suspects.len() < REMEMBERED {
            !self.suspects.insert(id)
        } else {
            self.suspects.contains(&id)
        }
    }

    /// In a long list some IDs end in zeros by chance, so only far too many count.
    pub fn verdict(&self) -> Option<Verdict> {
        let Self { cut, shortened, exact, long, .. } = self;
        // Each cause leaves some of the others' signs, so the one with more is named.
        if exact.is_beyond_chance() && exact.found > 2 * cut.found.max(shortened.found) {
            exact.verdict(*long, "look as if they passed through floats, as in pandas")
        } else if shortened.is_beyond_chance() && shortened.found > 2 * cut.found {
            shortened.verdict(*long, "look rounded by JavaScript")
        } else if cut.found * 2 >= *long || cut.is_beyond_chance() {
            cut.verdict(*long, "look cut to 15 digits, as a spreadsheet does")
        } else {
            None
        }
    }
}

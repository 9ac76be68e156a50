//! Seeded choices.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Takes one of `left`, which is filled from `all` when it runs out, so that even a short soak meets them all.
    pub fn draw<T: Copy>(&mut self, left: &mut Vec<T>, all: &[T]) -> T {
        if left.is_empty() {
            left.extend(all);
        }
        left.swap_remove(self.below(left.len()))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }
}

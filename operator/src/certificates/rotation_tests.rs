use std::collections::HashMap;
use std::convert::Infallible;

use super::*;

/// A leader that looks now and then, and a record of when each CA reached the bundle.
struct World {
    now: Timestamp,
    lifetime: Duration,
    ring: Ring,
    published: HashMap<String, Timestamp>,
}

fn authority(now: Timestamp, lifetime: Duration) -> Authority {
    Authority { name: now.into(), made_at: now, expires_at: now + lifetime, ..Authority::default() }
}

impl World {
    fn new(lifetime: Duration) -> Self {
        let now = Timestamp::default();
        Self { now, lifetime, ring: Ring::of(authority(now, lifetime)), published: HashMap::new() }
    }

    /// Makes every change that is due, as the keeper does.
    fn look(&mut self, can_publish: bool) {
        for _ in 0..8 {
            for authority in self.ring.all().filter(|_| can_publish) {
                self.published.entry(authority.name.clone()).or_insert(self.now);
            }
            let generate = || Ok::<_, Infallible>(authority(self.now, self.lifetime));
            let Ok(Some(changed)) = advance(&self.ring, can_publish, self.lifetime, self.now, generate) else { return };
            self.ring = changed;
        }
        panic!("the ring never comes to rest");
    }
}

fn any_lifetime(random: &mut fastrand::Rng) -> Duration {
    MIN_LIFETIME * random.choice([1, 2, 24, 24 * 365]).unwrap()
}

#[test]
fn a_signer_was_published_long_before_and_the_last_one_stays_trusted() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(any_lifetime(&mut random));
        let mut switches = 0;
        for _ in 0..400 {
            let before = world.ring.current.clone();
            world.now = world.now + (world.lifetime / 30).mul_f64(random.f64());
            world.look(random.u8(..10) > 0);
            assert!(world.ring.all().all(|authority| world.now < authority.expires_at), "seed {seed}");
            assert!(world.ring.all().any(|authority| authority.name == before.name), "seed {seed}");
            if world.ring.current.name != before.name {
                let notice = world.published[&world.ring.current.name].until(world.now);
                assert!(notice >= world.lifetime / 4, "seed {seed}: {notice:?}");
                switches += 1;
            }
        }
        assert!((9..=14).contains(&switches), "seed {seed}: {switches} in about seven lifetimes");
    }
}

#[test]
fn after_any_absence_or_change_of_setting_the_signer_outlives_the_next_check() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(any_lifetime(&mut random));
        for _ in 0..100 {
            if random.u8(..10) == 0 {
                world.lifetime = any_lifetime(&mut random);
            }
            world.now = world.now + world.lifetime.mul_f64(3.0 * random.f64().powi(4));
            world.look(random.bool());
            assert!(world.ring.all().all(|authority| world.now < authority.expires_at), "seed {seed}");
            assert!(world.now + CHECK_EVERY < world.ring.current.expires_at, "seed {seed}");
        }
    }
}

#[test]
fn a_shorter_lifetime_replaces_a_long_ca_with_the_usual_notice() {
    let mut world = World::new(MIN_LIFETIME * 1000);
    let first = world.ring.current.name.clone();
    (world.lifetime, world.now) = (MIN_LIFETIME, world.now + MIN_LIFETIME);
    world.look(true);
    assert_eq!((&world.ring.current.name, world.ring.next.is_some()), (&first, true));
    world.now = world.now + MIN_LIFETIME / 4;
    world.look(true);
    assert_eq!(world.ring.previous.map(|previous| previous.name), Some(first));
}

use std::cell::{Cell, RefCell};

use super::*;

/// An API server with one lease, which takes a write only on top of its newest version.
#[derive(Default)]
struct World {
    holder: Cell<Option<usize>>,
    version: Cell<u32>,
    /// The replica that cannot reach it.
    cut_off: Cell<Option<usize>>,
    leaders: RefCell<Vec<usize>>,
    terms: Cell<u32>,
}

impl World {
    async fn travel(&self, replica: usize) -> kube::Result<()> {
        sleep(Duration::from_millis(fastrand::u64(..800))).await;
        match (self.cut_off.get() == Some(replica), fastrand::bool()) {
            (false, _) => Ok(()),
            (true, true) => Err(kube::Error::Service("refused".into())),
            (true, false) => std::future::pending().await,
        }
    }

    async fn claim(&self, replica: usize, rival: &mut Rival) -> kube::Result<bool> {
        self.travel(replica).await?;
        let read = self.version.get();
        let version = &read.to_string();
        let is_held = self.holder.get().is_some_and(|holder| holder != replica);
        if !rival.is_gone(if is_held { Sighting::Held { version } } else { Sighting::FreeOrOurs }, Instant::now()) {
            return Ok(false);
        }
        self.travel(replica).await?;
        if self.version.get() != read {
            return Err(kube::Error::Service("conflict".into()));
        }
        self.holder.set(Some(replica));
        self.version.set(read + 1);
        self.travel(replica).await.map(|()| true)
    }

    async fn campaign(&self, replica: usize) {
        let mut rival = Rival::default();
        loop {
            let won_at = win(async || self.claim(replica, &mut rival).await).await;
            assert_eq!(self.leaders.replace(vec![replica]), [0; 0], "two lead at once");
            self.terms.set(self.terms.get() + 1);
            hold(won_at, async || self.claim(replica, &mut rival).await).await;
            self.leaders.take();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn two_never_lead_at_once_and_one_that_is_cut_off_is_replaced() {
    for seed in 0..20 {
        fastrand::seed(seed);
        let world = World::default();
        let faults = async {
            sleep(10 * LEASE_DURATION).await;
            assert_eq!(world.terms.get(), 1, "seed {seed}: a healthy leader was replaced");
            for _ in 0..20 {
                let (victim, length) = (world.holder.get(), Duration::from_secs(fastrand::u64(..60)));
                world.cut_off.set(victim);
                sleep(length).await;
                let leader = world.leaders.borrow().first().copied();
                assert!(length < 2 * LEASE_DURATION || (leader.is_some() && leader != victim), "seed {seed}");
            }
        };
        tokio::select! {
            biased;
            _ = futures::future::join_all((0..3).map(|replica| world.campaign(replica))) => {}
            () = faults => {}
        }
    }
}

#[test]
fn a_lease_that_is_given_up_is_free_at_once_and_a_deleted_one_is_not() {
    let (mut rival, start) = (Rival::default(), Instant::now());
    assert!(rival.is_gone(Sighting::Missing, start));
    assert!(!rival.is_gone(Sighting::Held { version: "1" }, start));
    assert!(!rival.is_gone(Sighting::Missing, start + RENEW_DEADLINE));
    assert!(rival.is_gone(Sighting::Missing, start + LEASE_DURATION));
    assert!(!rival.is_gone(Sighting::Held { version: "2" }, start + LEASE_DURATION));
    assert!(rival.is_gone(Sighting::FreeOrOurs, start + LEASE_DURATION));
}

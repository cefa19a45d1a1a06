//! What the agent says of its sinks, by which a change to its fleet is judged.

use std::time::Duration;

use lockrise_protocol::Flow;

use super::rig::{Rig, good, stable};
use crate::flows::Flows;

#[test]
fn a_sink_is_delivering_then_idle_and_stuck_only_with_unread_input() {
    let (mut rig, mut flows) = (Rig::new(stable(good())), Flows::new(None));
    let mut said = |rig: &Rig| {
        let report = flows.report(&rig.agent, rig.now);
        (report.sinks[0].flow(), report.sinks[0].delivered, report.sees_no_files)
    };
    assert_eq!(said(&rig), (Flow::Idle, 0, true));

    let mut app = rig.container("shop", "web");
    (0..100).for_each(|number| app.say(&number.to_string()));
    rig.run(3);
    assert_eq!(said(&rig), (Flow::Delivering, 96, false));
    rig.run(11);
    assert_eq!(said(&rig).0, Flow::Idle);

    app.say("seen, and never read");
    rig.look(Duration::from_secs(11));
    assert_eq!(said(&rig).0, Flow::Stuck);
    rig.read();
    assert_eq!(said(&rig).0, Flow::Waiting);
}

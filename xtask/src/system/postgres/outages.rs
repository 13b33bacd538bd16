//! Whatever breaks, the table gets each row once.

use super::proxy::{Fault, Proxy};
use super::run::Rig;
use super::server::Running;
use crate::checkout::{Result, ensure};
use crate::system::process::until;
use crate::system::seeds;

/// The server is down at the start, and crashes later. Two runs in one folder write one table. Returns the server.
pub fn the_server_comes_and_goes(rig: &Rig) -> Result<Running> {
    let site = rig.site("shared", "plain", "rig")?;
    let mut runs = [site.start(1, "")?, site.start(2, "")?];
    runs.iter().try_for_each(|run| run.says("nothing listens there"))?;
    runs[0].hand_over()?;
    let server = rig.server.start()?;
    runs.iter().try_for_each(|run| run.gains("written"))?;
    runs[1].hand_over().and_then(|()| runs[1].gains("written"))?;
    drop(server);
    until("both have noticed", || runs.iter().all(|run| run.count("outages") > 0))?;
    let server = rig.server.start()?;
    for run in &mut runs {
        run.gains("written").and_then(|()| run.finish())?;
    }
    rig.expect("SELECT bool_and(time BETWEEN now() - interval '10 min' AND now()) FROM shared", "t")?;
    ensure(site.spools().is_empty(), "a spool is left").map(|()| server)
}

pub fn connections_break(rig: &Rig) -> Result<()> {
    let kinds =
        [Fault::Cut, Fault::LostAnswer, Fault::Cut, Fault::LateCommit, Fault::Cut, Fault::OpenTransaction];
    let mut site = rig.site("broken", "plain", "rig")?;
    for seed in seeds(0..1)? {
        let (mut rng, mut faults) = (fastrand::Rng::with_seed(seed), kinds.repeat(3));
        rng.shuffle(&mut faults);
        let proxy = Proxy::start(rig.server.port, faults.clone(), seed)?;
        site.address = proxy.address.clone();
        let mut run = site.start(seed as u32, "")?;
        for count in 1..=faults.len() {
            until("a connection has broken", || proxy.faults() >= count)?;
            if count % 5 == 0 {
                run.hand_over()?;
            }
        }
        run.gains("written").and_then(|()| run.finish()).map_err(|error| format!("seed {seed}: {error}"))?;
    }
    Ok(())
}

pub fn the_server_hangs(rig: &Rig) -> Result<()> {
    let (proxy, mut site) =
        (Proxy::start(rig.server.port, vec![Fault::Silence; 2], 0)?, rig.site("hanging", "plain", "rig")?);
    site.address = proxy.address.clone();
    let mut run = site.start(1, "")?;
    until("it waits for an answer", || proxy.faults() == 1)?;
    run.hand_over()?;
    run.says("it does not answer")?;
    run.says("takes rows now").and_then(|()| run.finish())
}

/// One run is killed with a commit in doubt, one ends while the server is away, and a replay keeps out of it.
pub fn later_runs_send_what_is_left(rig: &Rig) -> Result<()> {
    let (proxy, mut site) =
        (Proxy::start(rig.server.port, vec![Fault::Silence], 1)?, rig.site("left_over", "plain", "rig")?);
    site.address = proxy.address.clone();
    let mut killed = site.start(1, "")?;
    until("it waits for an answer", || proxy.faults() == 1)?;
    proxy.close(true);
    killed.gains("spooled").and_then(|()| killed.gains("spooled"))?;
    killed.process.signal("KILL")?;
    killed.process.exit_code()?;
    let mut ended = site.start(2, "--duration=300ms")?;
    ended.exits(3).and_then(|()| ended.says("for the next live run"))?;
    let left = ended.count("spooled");
    ensure(left == ended.count("inherited") + 150 && site.spools().len() == 1, ended.said())?;

    proxy.close(false);
    let (before, mut replay) = (site.spools(), site.start(3, "--replay --duration=1s --send=plain")?);
    replay.exits(0).and_then(|()| replay.is_stored())?;
    ensure(site.spools() == before, "a replay has touched the spool")?;
    let mut last = site.start(4, "")?;
    last.gains("written").and_then(|()| last.finish()).and_then(|()| ended.is_stored())?;
    let is_whole = killed.stored()? >= killed.count("written") + killed.count("spooled");
    ensure(is_whole && last.count("inherited") == left && site.spools().is_empty(), last.said())
}

pub fn the_spool_has_its_bound(rig: &Rig) -> Result<()> {
    let (proxy, mut site) =
        (Proxy::start(rig.server.port, Vec::new(), 0)?, rig.site("bounded", "small", "rig")?);
    site.address = proxy.address.clone();
    proxy.close(true);
    let mut run = site.start(9, "")?;
    run.gains("lost").and_then(|()| run.hand_over())?;
    ensure(matches!(site.spools()[..], [3000..=4096]), format!("the spools have {:?} bytes", site.spools()))?;
    proxy.close(false);
    run.gains("written").and_then(|()| run.stop(3))?;
    run.says("raise `spool.max_size` or `queue` of the sink `small`")?;
    let kept = run.logged()? - run.count("lost");
    let counts = "SELECT count(n), count(DISTINCT n), count(*), count(*) > count(n) FROM bounded";
    rig.expect(counts, &format!("{kept}|{kept}|{}|t", run.count("written")))
}

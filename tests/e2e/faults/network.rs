//! A node that lives is cut off.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::pulse::Pulse;
use super::round::Round;
use super::{AFTER_SILENCE, OUTAGE};
use crate::support::{Catch, DeadEnd, Link, free_address};

const WATCH_TIME: Duration = Duration::from_secs(10);
/// Enough calls at once for the commits of a lane to overlap.
const WAVE: usize = 400;
/// A refusal looks like a death, so a partition may be taken and given back, but only once for each peer.
const MOST_MOVES: i64 = 4;
/// In the store, no move is too quick to be seen.
const COUNT_MOVES: &str = "
create table moves (partition smallint);
create function count_move() returns trigger language plpgsql as $$ begin
    insert into public.moves values (new.partition);
    return null;
end $$;
create trigger count_move after update on tassel.partitions for each row
    when (new.lane is not null and new.lane is distinct from old.lane) execute function count_move()";

impl Round {
    fn pick_cut(&mut self) -> Link {
        let cut = self.rng.pick(&[Link::Silent, Link::Refusing]);
        self.report.remark = format!("{cut:?}").to_lowercase();
        cut
    }

    pub async fn cut_from_etcd(&mut self) {
        self.expect_no_harm();
        let (victim, cut) = (self.pick_victim(), self.pick_cut());
        self.anchor(victim, Catch::Whole).await;
        self.links[victim].etcd[0].set(cut);
        self.links[victim].store.release();
        sleep(OUTAGE).await;
        self.recover(Instant::now(), None).await;
        self.links[victim].etcd[0].set(Link::Open);
    }

    /// What the victim sent over a silent link arrives after the takeover.
    pub async fn cut_from_postgres(&mut self) {
        let (victim, cut) = (self.pick_victim(), self.pick_cut());
        self.anchor(victim, self.rng.pick(&[Catch::Whole, Catch::FromTheSync])).await;
        self.links[victim].store.set(cut);
        self.recover(Instant::now(), Some(AFTER_SILENCE)).await;
        self.rng.wait(0..2000).await;
        self.links[victim].store.release();
        self.links[victim].store.set(Link::Open);
    }

    /// Brief cuts everywhere, which leave many commits and calls with an unknown outcome.
    pub async fn flap_links(&mut self) {
        let ids = Vec::from_iter((0..WAVE).map(|n| format!("wave-{n}")));
        let mut waves = Pulse::start(&self.client, ids, Duration::from_secs(2)).await;
        self.anchor(self.pick_victim(), Catch::Whole).await;
        let began = Instant::now();
        while began.elapsed() < WATCH_TIME {
            let links = &self.links[self.pick_victim()];
            let proxy = self.rng.pick(&[&links.store, &links.store, &links.from_peers]);
            for cut in [Link::Silent, self.rng.pick(&[Link::Refusing, Link::Open]), Link::Open] {
                proxy.set(cut);
                self.rng.wait(5..200).await;
            }
        }
        self.links.iter().for_each(|links| links.store.release());
        self.recover(Instant::now(), None).await;
        self.report.calls += waves.stop().await.0 as u64;
    }

    /// No peer reaches the victim. In half of the rounds no node reaches any other.
    pub async fn cut_from_peers(&mut self, cut: Link) {
        let (victim, is_total) = (self.pick_victim(), self.rng.percent(50));
        self.cluster.sql.run(COUNT_MOVES).await;
        self.anchor(victim, Catch::Whole).await;
        for (_, links) in self.links.iter().enumerate().filter(|(node, _)| is_total || *node == victim) {
            links.from_peers.set(cut);
        }
        self.links[victim].store.release();
        self.watch_for_a_loop().await;
        self.links.iter().for_each(|links| links.from_peers.set(Link::Open));
        self.recover(Instant::now(), None).await;
    }

    /// A node joins that tells its peers a dead address, or the victim's.
    pub async fn wrong_advertise(&mut self) {
        self.expect_no_harm();
        let (victim, nowhere) = (self.pick_victim(), DeadEnd::new());
        self.cluster.sql.run(COUNT_MOVES).await;
        self.anchor(victim, Catch::Whole).await;
        let wrong = self.rng.pick(&[&nowhere.address, &self.links[victim].address]);
        let mut stray =
            self.cluster.serve().args(["--listen", &free_address(), "--advertise", wrong]).spawn();
        stray.says("listening on").await;
        self.links[victim].store.release();
        self.watch_for_a_loop().await;
        self.recover(Instant::now(), None).await;
    }

    async fn watch_for_a_loop(&mut self) {
        sleep(WATCH_TIME).await;
        let most =
            "select coalesce(max(count), 0) from (select count(*) from moves group by partition) counts";
        let moves = self.cluster.sql.number(most).await;
        assert!(moves <= MOST_MOVES, "a partition moved {moves} times: nodes depose each other in a loop");
        self.report.remark = format!("moves of one partition: {moves}");
    }
}

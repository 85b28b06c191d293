//! When a wait for readiness is over. That takes time too: ready must hold, and doom must last.

use std::time::Duration;

use super::{rollout::Diagnosis, status::Health};

pub(crate) struct ReadinessTimer {
    stable_for: Duration,
    fails_fast: bool,
    /// Since when it has been ready, with this many restarts.
    ready: Option<(Duration, u64)>,
    doomed_since: Option<Duration>,
    has_relapsed: bool,
    /// Whether doom counts only once its containers have restarted twice more.
    forgives: bool,
    /// Its restarts when it was first found doomed.
    first_restarts: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    Failed(String),
    /// It is ready, and must stay so for this much longer.
    Settling(Duration),
    /// What it lacks, and when to judge again even if nothing changes.
    Lacking(String, Option<Duration>),
}

impl ReadinessTimer {
    pub fn new(stable_for: Duration, fails_fast: bool) -> Self {
        Self {
            stable_for,
            fails_fast,
            ready: None,
            doomed_since: None,
            has_relapsed: false,
            forgives: false,
            first_restarts: None,
        }
    }

    pub fn forgive_the_past(&mut self) {
        self.forgives = true;
    }

    /// Whether it was ready once, and did not stay so.
    pub fn has_relapsed(&self) -> bool {
        self.has_relapsed
    }

    /// `now` is the time since the wait began.
    pub fn judge(&mut self, health: Health, diagnosis: &Diagnosis, now: Duration) -> Readiness {
        let lack = match health {
            Health::Failed(why) => return Readiness::Failed(why),
            Health::Progressing(lack) | Health::Terminating(lack) => Some(lack),
            // A workload's status lags behind its pods'.
            Health::Ready if !self.stable_for.is_zero() && diagnosis.symptoms.iter().any(|it| it.log().is_some()) => {
                Some("a container has stopped".into())
            }
            Health::Ready => None,
        };
        let holds = |(_, restarts): &(Duration, u64)| lack.is_none() && diagnosis.restarts <= *restarts;
        self.has_relapsed |= self.ready.take_if(|ready| !holds(ready)).is_some();
        let Some(lack) = lack else {
            let (since, _) = *self.ready.get_or_insert((now, diagnosis.restarts));
            self.doomed_since = None;
            let left = self.stable_for.saturating_sub(now - since);
            return if left.is_zero() { Readiness::Ready } else { Readiness::Settling(left) };
        };
        let mut has_failed_anew = || diagnosis.restarts >= *self.first_restarts.get_or_insert(diagnosis.restarts) + 2;
        let Some(grace) = diagnosis.doom.filter(|_| self.fails_fast && (!self.forgives || has_failed_anew())) else {
            self.doomed_since = None;
            return Readiness::Lacking(lack, None);
        };
        match grace.saturating_sub(now - *self.doomed_since.get_or_insert(now)) {
            Duration::ZERO => Readiness::Failed("every new pod is failing".into()),
            left => Readiness::Lacking(lack, Some(left)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn s(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn a_restart_or_a_lapse_starts_the_time_of_stability_again() {
        let (mut timer, after) =
            (ReadinessTimer::new(s(5), false), |restarts| Diagnosis { restarts, ..Diagnosis::default() });
        assert_eq!(timer.judge(Health::Ready, &after(0), s(0)), Readiness::Settling(s(5)));
        assert_eq!(timer.judge(Health::Ready, &after(1), s(4)), Readiness::Settling(s(5)));
        assert_eq!(
            timer.judge(Health::Progressing("no".into()), &after(1), s(8)),
            Readiness::Lacking("no".into(), None)
        );
        assert_eq!(timer.judge(Health::Ready, &after(1), s(9)), Readiness::Settling(s(5)));
        assert_eq!(timer.judge(Health::Ready, &after(1), s(14)), Readiness::Ready);
        assert!(timer.has_relapsed());
    }

    #[test]
    fn a_workload_that_may_recover_must_fail_anew() {
        let mut timer = ReadinessTimer::new(s(0), true);
        timer.forgive_the_past();
        let verdicts = [7, 8, 9].map(|restarts| {
            let doomed = Diagnosis { doom: Some(s(0)), restarts, ..Diagnosis::default() };
            matches!(timer.judge(Health::Progressing("no".into()), &doomed, s(1)), Readiness::Failed(_))
        });
        assert_eq!(verdicts, [false, false, true]);
    }

    #[test]
    fn doom_ends_a_wait_only_if_it_lasts_and_that_is_asked_for() {
        let (doomed, lacking) =
            (Diagnosis { doom: Some(s(10)), ..Diagnosis::default() }, || Health::Progressing("no".into()));
        let mut timer = ReadinessTimer::new(s(0), true);
        assert_eq!(timer.judge(lacking(), &doomed, s(1)), Readiness::Lacking("no".into(), Some(s(10))));
        timer.judge(lacking(), &Diagnosis::default(), s(5));
        assert_eq!(timer.judge(lacking(), &doomed, s(12)), Readiness::Lacking("no".into(), Some(s(10))));
        assert!(matches!(timer.judge(lacking(), &doomed, s(22)), Readiness::Failed(_)));
        assert_eq!(
            ReadinessTimer::new(s(0), false).judge(lacking(), &doomed, s(99)),
            Readiness::Lacking("no".into(), None)
        );
    }
}

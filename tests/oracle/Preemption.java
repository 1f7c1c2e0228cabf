import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.SchedulingMonitor;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.*;

/** Stops the threads on which Hadoop preempts, and does their work on the virtual clock. */
final class Preemption {
  private record Kill(long due, TimerTask task) {}

  private final SteppedRm rm;
  private final Deque<Kill> kills = new ArrayDeque<>();
  private SchedulingMonitor monitor;
  private Thread fairThread;

  Preemption(SteppedRm rm) throws Exception {
    this.rm = rm;
    if (rm.getResourceScheduler() instanceof FairScheduler fair) {
      fairThread = (Thread) Reflect.get(fair, "preemptionThread");
    } else {
      monitor = ((AbstractYarnScheduler<?, ?>) rm.getResourceScheduler()).getSchedulingMonitorManager()
          .getAvailableSchedulingMonitor();
    }
    if (monitor != null) {
      ExecutorService threads = (ExecutorService) Reflect.get(monitor, "ses");
      threads.shutdown();
      threads.awaitTermination(10, TimeUnit.SECONDS);
      Reflect.set(monitor.getSchedulingEditPolicy(), "clock", (org.apache.hadoop.yarn.util.Clock) () -> rm.now);
    }
    if (fairThread != null) {
      SteppedRm.halt(fairThread);
      ((Timer) Reflect.get(fairThread, "preemptionTimer")).cancel();
      Timer virtual = new Timer(true) {
        @Override public void schedule(TimerTask task, long delay) { kills.add(new Kill(rm.now + delay, task)); }
      };
      virtual.cancel();
      Reflect.set(fairThread, "preemptionTimer", virtual);
    }
  }

  /** Runs Capacity's monitor if the clock has reached a multiple of its interval, and Fair's kills that are due. */
  void clockMoved(long before) {
    long interval = monitor == null ? Long.MAX_VALUE : monitor.getSchedulingEditPolicy().getMonitoringInterval();
    if (rm.now / interval > before / interval) {
      monitor.invokePolicy();
      rm.drain();
    }
    while (!kills.isEmpty() && kills.peek().due <= rm.now) {
      kills.poll().task.run();
      rm.drain();
    }
  }

  /** Finds victims for the applications that Fair's update has just found starved. */
  void sharesUpdated() throws Exception {
    if (fairThread == null) {
      return;
    }
    Object starved = Reflect.call(Reflect.get(fairThread, "context"), "getStarvedApps");
    Queue<?> waiting = (Queue<?>) Reflect.get(starved, "appsToProcess");
    for (Object app; (app = waiting.poll()) != null; ) {
      Reflect.call(fairThread, "preemptContainers", Reflect.call(fairThread, "identifyContainersToPreempt", app));
      Reflect.call(app, "preemptionTriggered", Reflect.get(fairThread, "delayBeforeNextStarvationCheck"));
    }
  }
}

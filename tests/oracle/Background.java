import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.OpportunisticContainerAllocatorAMService;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.constraint.processor.PlacementConstraintProcessor;

/** Does on the caller's thread what Hadoop does on others: ranking nodes' queues, and placing scheduling requests. */
final class Background {
  private final SteppedRm rm;
  private final Postponed commits = new Postponed();
  private final Postponed searches = new Postponed();
  private Object loads;
  private long heartbeats;

  Background(SteppedRm rm) throws Exception {
    this.rm = rm;
    Object service = rm.getApplicationMasterService();
    Object link = Reflect.get(Reflect.get(service, "amsProcessingChain"), "head");
    if (service instanceof OpportunisticContainerAllocatorAMService) {
      loads = Reflect.get(service, "nodeMonitor");
      link = Reflect.get(link, "nextProcessor");
    }
    if (link instanceof PlacementConstraintProcessor) {
      Reflect.set(link, "schedulingThreadPool", commits);
      Reflect.set(Reflect.get(link, "placementDispatcher"), "algorithmThreadPool", searches);
    }
  }

  /** Grants the places that a step's call has confirmed, and then searches for those that it has asked for. */
  void catchUp() {
    for (Postponed pool : List.of(commits, searches)) {
      for (Runnable task; (task = pool.tasks.poll()) != null; rm.drain()) {
        task.run();
      }
    }
  }

  /** Equal queues are ranked by the real time of their last heartbeats, which this replaces with a count. */
  void heard(NodeId node) throws Exception {
    Object load = loads == null ? null : ((Map<?, ?>) Reflect.get(loads, "clusterNodes")).get(node);
    if (load != null) {
      Reflect.set(load, "timestamp", ++heartbeats);
    }
  }

  /** Ranks the nodes if the clock has reached a multiple of the interval. */
  void clockMoved(long before) throws Exception {
    long interval = rm.getConfig().getLong(YarnConfiguration.NM_CONTAINER_QUEUING_SORTING_NODES_INTERVAL_MS, 1000);
    if (loads != null && rm.now / interval > before / interval) {
      ((Runnable) Reflect.get(loads, "computeTask")).run();
    }
  }

  private static final class Postponed extends AbstractExecutorService {
    final Deque<Runnable> tasks = new ArrayDeque<>();

    @Override public void execute(Runnable task) { tasks.add(task); }
    @Override public void shutdown() {}
    @Override public List<Runnable> shutdownNow() { return List.of(); }
    @Override public boolean isShutdown() { return false; }
    @Override public boolean isTerminated() { return false; }
    @Override public boolean awaitTermination(long timeout, TimeUnit unit) { return true; }
  }
}

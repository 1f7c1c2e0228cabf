import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.net.*;
import org.apache.hadoop.security.NullGroupsMapping;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.*;
import org.apache.hadoop.yarn.server.resourcemanager.*;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.*;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.MemoryRMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.records.ApplicationStateData;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.records.impl.pb.ApplicationStateDataPBImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler;
import org.apache.hadoop.yarn.util.AbstractLivelinessMonitor;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;

/** Hadoop's ResourceManager with no sockets, one event queue drained by the caller, and a virtual clock. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class SteppedRm extends ResourceManager {
  private static final String SCHEDULERS = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.";
  private static final long FAIR_UPDATE_MS = 500;
  static final Map<String, String> RACKS = new HashMap<>();

  final List<AMLauncherEvent> launcherEvents = new ArrayList<>();
  final MemoryRMStateStore store;
  long now;
  private final Deque<Event> events = new ArrayDeque<>();
  private final List<AbstractLivelinessMonitor> monitors = new ArrayList<>();
  private QueueDispatcher dispatcher;
  private final Preemption preemption;
  private final Runnable planFollower;
  final Background background;

  /** Starts a ResourceManager; given {@code previous}, recovers from its store. */
  SteppedRm(Configuration conf, SteppedRm previous) throws Exception {
    DefaultMetricsSystem.shutdown();
    DefaultMetricsSystem.setMiniClusterMode(true);
    QueueMetrics.clearQueueMetrics();
    ResourceUtils.resetResourceTypes(conf);
    org.apache.hadoop.security.Groups.getUserToGroupsMappingServiceWithLoadedConfiguration(conf);
    org.apache.hadoop.security.UserGroupInformation.setConfiguration(conf);
    now = previous == null ? 0 : previous.now;
    store = previous == null ? new InlineStore() : previous.store;
    init(conf);
    if (previous == null) {
      store.init(conf);
    }
    setRMStateStore(store);
    ((AbstractYarnScheduler) scheduler).setClock(() -> now);
    RMContext context = getRMContext();
    Collections.addAll(monitors, nmLivelinessMonitor, context.getAMLivelinessMonitor(),
        context.getAMFinishingMonitor(), context.getContainerAllocationExpirer());
    for (AbstractLivelinessMonitor monitor : monitors) {
      Reflect.set(monitor, "clock",  (org.apache.hadoop.yarn.util.Clock) () -> now);
    }
    planFollower = Reservations.tame(context.getReservationSystem(), this::date, store);
    start();
    for (AbstractLivelinessMonitor monitor : monitors) {
      halt((Thread) Reflect.get(monitor, "checkerThread"));
    }
    halt((Thread) Reflect.get(scheduler, "updateThread"));
    if (scheduler instanceof FairScheduler) {
      ((org.apache.hadoop.service.Service) Reflect.get(scheduler, "allocsLoader")).stop();
    }
    preemption = new Preemption(this);
    background = new Background(this);
    Thread.sleep(3); // The start-up wait is set to 0 ms of real time, which must have passed.
    drain();
  }

  static Configuration configuration(String scheduler) {
    Configuration conf = new YarnConfiguration();
    conf.set(YarnConfiguration.RM_SCHEDULER, SCHEDULERS + Map.of("fifo", "fifo.FifoScheduler",
        "capacity", "capacity.CapacityScheduler", "fair", "fair.FairScheduler").get(scheduler));
    conf.setBoolean("yarn.scheduler.capacity.schedule-asynchronously.enable", false);
    conf.setBoolean(YarnConfiguration.RECOVERY_ENABLED, true);
    conf.set(YarnConfiguration.RM_STORE, MemoryRMStateStore.class.getName());
    conf.setLong(YarnConfiguration.RM_WORK_PRESERVING_RECOVERY_SCHEDULING_WAIT_MS, 0);
    // Attributes are stored in files, which must outlast a restart but not the cluster.
    conf.set(YarnConfiguration.FS_NODE_ATTRIBUTE_STORE_ROOT_DIR,
        "file://" + System.getProperty("java.io.tmpdir") + "/attributes-" + UUID.randomUUID());
    conf.set("net.topology.node.switch.mapping.impl", Racks.class.getName());
    conf.set("hadoop.security.group.mapping", NullGroupsMapping.class.getName());
    return conf;
  }

  static void defineHost(String host, String rack) {
    NetUtils.addStaticResolution(host, "127.0.0.1");
    RACKS.put(host, rack);
  }

  private long date() {
    return Reservations.ORIGIN + now;
  }

  void drain() {
    while (!events.isEmpty()) {
      dispatcher.deliver(events.poll());
    }
  }

  /** Moves the clock, then expires what is overdue: nodes, masters, finishing masters, unstarted containers. */
  void advance(long ms) throws Exception {
    boolean updateDue = (now + ms) / FAIR_UPDATE_MS > now / FAIR_UPDATE_MS;
    now += ms;
    background.clockMoved(now - ms);
    for (AbstractLivelinessMonitor monitor : monitors) {
      long interval = ((Number) Reflect.get(monitor, "expireInterval")).longValue();
      Map<Object, Long> lastSeen = (Map) Reflect.get(monitor, "running");
      List<Object> overdue = lastSeen.keySet().stream().filter(key -> now > lastSeen.get(key) + interval)
          .sorted(Comparator.comparing(Object::toString)).toList();
      for (Object key : overdue) {
        if (lastSeen.remove(key) != null) {
          Reflect.call(monitor, "expire", key);
          drain();
        }
      }
    }
    long step = getConfig().getLong(YarnConfiguration.RM_RESERVATION_SYSTEM_PLAN_FOLLOWER_TIME_STEP, 1000);
    if (planFollower != null && now / step > (now - ms) / step) {
      planFollower.run();
      drain();
    }
    preemption.clockMoved(now - ms);
    if (updateDue) {
      updateFairShares();
    }
  }

  void updateFairShares() throws Exception {
    if (scheduler instanceof FairScheduler fair) {
      fair.update();
      preemption.sharesUpdated();
    }
  }

  static void halt(Thread thread) throws InterruptedException {
    if (thread != null) {
      thread.interrupt();
      thread.join();
    }
  }

  @Override protected Dispatcher createDispatcher() {
    return dispatcher = new QueueDispatcher();
  }

  @Override protected EventHandler<SchedulerEvent> createSchedulerEventDispatcher() {
    return event -> scheduler.handle(event);
  }

  /**
   * FIFO keeps its nodes out of the label manager, except when one is resized. From then on Hadoop casts FIFO's queue to
   * Capacity's whenever it reports on or stores an attempt, and throws, so no attempt could start or end again.
   */
  @Override protected RMNodeLabelsManager createNodeLabelManager() {
    return new RMNodeLabelsManager() {
      // Labels are kept in memory only.
      @Override protected void initNodeLabelStore(Configuration conf) {}
      @Override protected void initDispatcher(Configuration conf) {}
      @Override protected void startDispatcher() {}
      @Override protected void stopDispatcher() {}

      @Override public void updateNodeResource(NodeId node, Resource size) {
        if (!(scheduler instanceof FifoScheduler)) {
          super.updateNodeResource(node, size);
        }
      }
    };
  }

  @Override protected ApplicationMasterLauncher createAMLauncher() {
    return new ApplicationMasterLauncher(getRMContext()) {
      @Override protected void serviceStart() {}
      @Override protected void serviceStop() {}
      @Override public void handle(AMLauncherEvent event) { launcherEvents.add(event); }
    };
  }

  @Override protected ClientRMService createClientRMService() {
    return new ClientRMService(getRMContext(), scheduler, rmAppManager, applicationACLsManager,
        queueACLsManager, getRMContext().getRMDelegationTokenSecretManager(), this::date) {
      @Override protected void serviceStart() {}
    };
  }

  @Override protected ApplicationMasterService createApplicationMasterService() {
    if (YarnConfiguration.isOpportunisticContainerAllocationEnabled(getConfig())) {
      var service = new OpportunisticContainerAllocatorAMService(getRMContext(), scheduler) {
        @Override protected void serviceStart() {}
      };
      try {
        Reflect.call(getRMContext(), "setContainerQueueLimitCalculator", Reflect.call(service, "getNodeManagerQueueLimitCalculator"));
      } catch (ReflectiveOperationException missing) {
        throw new IllegalStateException(missing);
      }
      return service;
    }
    return new ApplicationMasterService(getRMContext(), scheduler) {
      @Override protected void serviceStart() {}
    };
  }

  @Override protected ResourceTrackerService createResourceTrackerService() {
    return new ResourceTrackerService(getRMContext(), nodesListManager, nmLivelinessMonitor,
        getRMContext().getContainerTokenSecretManager(), getRMContext().getNMTokenSecretManager()) {
      @Override protected void serviceStart() {}
    };
  }

  @Override protected AdminService createAdminService() {
    return new AdminService(this) {
      @Override protected void startServer() {}
    };
  }

  @Override protected void startWepApp() {}

  private final class QueueDispatcher extends AsyncDispatcher {
    @Override public EventHandler<Event> getEventHandler() { return events::add; }

    /** A handler that would have a thread of its own is called directly. */
    @Override public void register(Class<? extends Enum> type, EventHandler handler) {
      try {
        super.register(type, handler instanceof EventDispatcher ? (EventHandler) Reflect.get(handler, "handler") : handler);
      } catch (ReflectiveOperationException missing) {
        throw new IllegalStateException(missing);
      }
    }

    void deliver(Event event) { eventDispatchers.get(event.getType().getDeclaringClass()).handle(event); }
  }

  /** Writes at once, on the caller's thread, and outlives the ResourceManager that used it. */
  private static final class InlineStore extends MemoryRMStateStore {
    @Override protected EventHandler getRMStateStoreEventHandler() { return rmStateStoreEventHandler; }
    @Override public void stop() {}

    @Override public synchronized void storeApplicationStateInternal(ApplicationId id, ApplicationStateData data)
        throws Exception {
      super.storeApplicationStateInternal(id, copy(data));
    }

    @Override public synchronized void updateApplicationStateInternal(ApplicationId id, ApplicationStateData data)
        throws Exception {
      super.updateApplicationStateInternal(id, copy(data));
    }

    @Override public synchronized RMState loadState() throws Exception {
      RMState loaded = super.loadState();
      loaded.getApplicationState().replaceAll((id, data) -> copy(data));
      getState().getReservationState().forEach((plan, all) -> loaded.getReservationState().put(plan, new java.util.HashMap<>(all)));
      return loaded;
    }

    /** A durable store keeps bytes. A shared submission would be emptied when its application ends, and break recovery. */
    private static ApplicationStateData copy(ApplicationStateData data) {
      ApplicationStateData copy = new ApplicationStateDataPBImpl(data.getProto());
      copy.attempts.putAll(data.attempts);
      return copy;
    }
  }

  public static final class Racks extends CachedDNSToSwitchMapping {
    public Racks() { super(null); }

    @Override public List<String> resolve(List<String> hosts) {
      return hosts.stream().map(host -> RACKS.getOrDefault(host, NetworkTopology.DEFAULT_RACK)).toList();
    }

    @Override public void reloadCachedMappings(List<String> hosts) {}
  }
}

import java.io.BufferedReader;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore;

/**
 * Hadoop's own mini cluster, with two nodes, on loopback. `plain` has one ResourceManager and `pair` has two. It writes
 * its clients' yarn-site.xml into the working folder, and then takes one order a line. At the end of its input it
 * removes that folder.
 */
public final class RealCluster {
  private static final String RM = "yarn.resourcemanager.";
  private static final List<String> IDS = List.of("a", "b");
  private static final StateChangeRequestInfo BY_HAND = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);

  private RealCluster() {}

  public static void main(String[] args) throws Exception {
    try {
      run(args[0].equals("pair"));
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    // An orderly stop can take half a minute.
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    FileUtil.fullyDelete(new File("").getAbsoluteFile());
    Runtime.getRuntime().halt(0);
  }

  private static void run(boolean isPair) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    conf.set(RM + "bind-host", "127.0.0.1");
    conf.set("yarn.nodemanager.bind-host", "127.0.0.1");
    conf.setBoolean("yarn.nodemanager.disk-health-checker.enable", false);
    conf.setInt("yarn.minicluster.yarn.nodemanager.resource.memory-mb", 65536);
    conf.setInt("yarn.nodemanager.resource.cpu-vcores", 64);
    if (isPair) {
      pair(conf);
    }
    MiniYARNCluster cluster = new MiniYARNCluster("real", isPair ? 2 : 1, 2, 1, 1);
    cluster.init(conf);
    cluster.start();
    if (!cluster.waitForNodeManagersToConnect(120_000)) {
      throw new IOException("the nodes did not connect");
    }
    try (var file = new FileOutputStream("yarn-site.xml")) {
      clientsPart(isPair ? conf : cluster.getConfig()).writeXml(file);
    }
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    for (String order; (order = orders.readLine()) != null; System.out.println("ready")) {
      int active = cluster.getActiveRMIndex();
      RMContext context = cluster.getResourceManager(active).getRMContext();
      switch (order) {
        case "fail over" -> {
          context.getRMAdminService().transitionToStandby(BY_HAND);
          cluster.getResourceManager(1 - active).getRMContext().getRMAdminService().transitionToActive(BY_HAND);
          cluster.waitForNodeManagersToConnect(120_000);
        }
        case "change the key" -> {
          Method roll = context.getAMRMTokenSecretManager().getClass().getDeclaredMethod("rollMasterKey");
          roll.setAccessible(true);
          roll.invoke(context.getAMRMTokenSecretManager());
        }
        default -> throw new IOException("there is no order " + order);
      }
    }
  }

  private static void pair(YarnConfiguration conf) throws IOException {
    for (String key : List.of("yarn.minicluster.fixed.ports", "yarn.minicluster.use-rpc", RM + "ha.enabled",
        RM + "recovery.enabled")) {
      conf.setBoolean(key, true);
    }
    conf.setBoolean(RM + "ha.automatic-failover.enabled", false);
    conf.set(RM + "ha.rm-ids", String.join(",", IDS));
    conf.set(RM + "store.class", FileSystemRMStateStore.class.getName());
    conf.set(RM + "fs.state-store.uri", new File("state").getAbsoluteFile().toURI().toString());
    conf.setInt(RM + "connect.retry-interval.ms", 100);
    // These stay closed while their ResourceManager stands by, so they are from below the range that others are given.
    List<ServerSocket> taken = new ArrayList<>();
    int port = 20_000 + (int) (ProcessHandle.current().pid() % 500) * 20;
    for (String id : IDS) {
      for (String name : List.of("", "scheduler.", "admin.", "resource-tracker.", "webapp.")) {
        taken.add(firstFree(port));
        port = taken.get(taken.size() - 1).getLocalPort();
        conf.set(RM + name + "address." + id, "127.0.0.1:" + port);
      }
    }
    for (ServerSocket socket : taken) {
      socket.close();
    }
  }

  private static ServerSocket firstFree(int port) throws IOException {
    try {
      return new ServerSocket(port, 1, InetAddress.getLoopbackAddress());
    } catch (BindException taken) {
      return firstFree(port + 1);
    }
  }

  private static Configuration clientsPart(Configuration conf) {
    var part = new Configuration(false);
    conf.getValByRegex("^yarn.resourcemanager.(ha.enabled|ha.rm-ids|connect.*|(scheduler.)?address.*)$").forEach(part::set);
    return part;
  }
}

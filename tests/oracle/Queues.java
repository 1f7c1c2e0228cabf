import java.io.File;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.*;

/** Prints the queues that Hadoop loads from a scheduler's file, on one node of 1,024,000 MB and 1,000 vcores. */
public final class Queues {
  private Queues() {}

  public static void main(String[] args) {
    try {
      Configuration conf = SteppedRm.configuration(args[0]);
      for (int i = 1; i < args.length; i++) {
        String file = new File(args[i]).getAbsolutePath();
        if (i == 1 && args[0].equals("fair")) {
          conf.set("yarn.scheduler.fair.allocation.file", file);
        } else {
          conf.addResource(new Path(file));
        }
      }
      SteppedRm rm = new SteppedRm(conf, null);
      new Calls.Node("n1", "/r1").register(rm, Resource.newInstance(1_024_000, 1_000), List.of());
      if (rm.getResourceScheduler() instanceof CapacityScheduler capacity) {
        print(capacity.getRootQueue());
      } else {
        print(((FairScheduler) rm.getResourceScheduler()).getQueueManager().getRootQueue());
      }
      System.exit(0);
    } catch (Exception | Error refusal) {
      System.err.println(refusal);
      System.exit(1);
    }
  }

  private static void print(CSQueue queue) {
    System.out.printf("%s\t%s\t%s%n", queue.getQueuePath(), queue.getEffectiveCapacity(""), queue.getEffectiveMaxCapacity(""));
    Optional.ofNullable(queue.getChildQueues()).orElse(List.of()).forEach(Queues::print);
  }

  private static void print(FSQueue queue) {
    System.out.printf("%s\t%s\t%s\t%s%n", queue.getName(), queue.getMinShare(), queue.getMaxShare(), queue.getWeight());
    queue.getChildQueues().forEach(Queues::print);
  }
}

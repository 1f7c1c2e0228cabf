import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import java.util.regex.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.api.resource.*;
import org.apache.hadoop.yarn.util.constraint.*;

/** Reads the fields of steps that have to do with placement constraints. */
final class Placements {
  private static final Pattern BY_APPLICATION_TAG = Pattern.compile("(IN|NOTIN),(NODE|RACK),(app-tag/\\w+)/(\\w+)");

  private Placements() {}

  static List<SchedulingRequest> requests(JsonNode list) throws Exception {
    List<SchedulingRequest> requests = new ArrayList<>();
    for (JsonNode each : list) {
      requests.add(SchedulingRequest.newInstance(each.path("id").asLong(0), Priority.newInstance(each.path("priority").asInt(1)),
          ExecutionTypeRequest.newInstance(), new HashSet<>(Script.texts(each.path("tags"))),
          ResourceSizing.newInstance(each.get("count").asInt(), Script.resource(each.get("resource"))),
          each.has("constraint") ? constraint(each.get("constraint").asText()) : null));
    }
    return requests;
  }

  static Map<Set<String>, PlacementConstraint> byTag(JsonNode constraints) throws Exception {
    Map<Set<String>, PlacementConstraint> byTag = new HashMap<>();
    for (Map.Entry<String, JsonNode> entry : constraints.properties()) {
      byTag.put(Set.of(entry.getKey()), constraint(entry.getValue().asText()));
    }
    return byTag;
  }

  static Set<NodeAttribute> attributes(String prefix, JsonNode values) {
    Set<NodeAttribute> attributes = new HashSet<>();
    values.properties().forEach(entry -> attributes.add(
        NodeAttribute.newInstance(prefix, entry.getKey(), NodeAttributeType.STRING, entry.getValue().asText())));
    return attributes;
  }

  /** Hadoop's own parser reads all but the namespace of an application tag. */
  private static PlacementConstraint constraint(String text) throws PlacementConstraintParseException {
    Matcher tagged = BY_APPLICATION_TAG.matcher(text);
    if (!tagged.matches()) {
      return PlacementConstraintParser.parseExpression(text).build();
    }
    String scope = tagged.group(2).toLowerCase();
    var target = PlacementConstraints.PlacementTargets.allocationTagWithNamespace(tagged.group(3), tagged.group(4));
    boolean near = tagged.group(1).equals("IN");
    return (near ? PlacementConstraints.targetIn(scope, target) : PlacementConstraints.targetNotIn(scope, target)).build();
  }
}

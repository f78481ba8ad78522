import java.io.OutputStream;
import java.net.URI;
import java.util.List;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Runs the Java compiler on a class full of generics, as often as the argument says. */
public class Compile {
    static String source() {
        StringBuilder text = new StringBuilder("import java.util.*; import java.util.stream.*; class Made {");
        for (int i = 0; i < 400; i++) {
            text.append("Map<Integer, List<String>> group").append(i).append("(List<String> words) {")
                .append("return words.stream().filter(w -> !w.isEmpty()).map(String::trim)")
                .append(".collect(Collectors.groupingBy(w -> w.length() + ").append(i).append(")); }");
        }
        return text.append("}").toString();
    }

    static class Text extends SimpleJavaFileObject {
        Text(Kind kind) {
            super(URI.create("text:///Made" + kind.extension), kind);
        }

        @Override
        public CharSequence getCharContent(boolean ignoreErrors) {
            return source();
        }

        @Override
        public OutputStream openOutputStream() {
            return OutputStream.nullOutputStream();
        }
    }

    public static void main(String[] arguments) {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = new ForwardingJavaFileManager<>(compiler.getStandardFileManager(null, null, null)) {
            @Override
            public JavaFileObject getJavaFileForOutput(Location place, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new Text(kind);
            }
        };
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
            compiler.getTask(null, files, null, null, null, List.of(new Text(JavaFileObject.Kind.SOURCE))).call();
        }
    }
}

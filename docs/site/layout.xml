<doxygenlayout version="1.0">
  <navindex>
    <tab type="mainpage" title="Overview"/>
    <tab type="pages" title="Manual"/>
    <tab type="usergroup" url="namespacesluice.html" title="API reference">
      <tab type="classlist" title="Classes"/>
      <tab type="user" url="namespacesluice.html#func-members" title="Functions"/>
      <tab type="concepts" title="Concepts"/>
      <tab type="filelist" title="Headers"/>
    </tab>
  </navindex>
  <!-- A class's contract comes before the list of its members. -->
  <class>
    <includes/>
    <inheritancegraph/>
    <detaileddescription title="Description"/>
    <memberdecl>
      <nestedclasses/>
      <publictypes/>
      <publicmethods/>
      <publicstaticmethods/>
      <publicattributes/>
      <publicstaticattributes/>
      <friends/>
    </memberdecl>
    <memberdef>
      <typedefs/>
      <enums/>
      <constructors/>
      <functions/>
      <related/>
      <variables/>
    </memberdef>
  </class>
  <!-- Without the nested namespaces, which are private. -->
  <namespace>
    <memberdecl>
      <classes/>
      <concepts/>
      <typedefs/>
      <enums/>
      <functions/>
      <variables/>
    </memberdecl>
    <memberdef>
      <typedefs/>
      <enums/>
      <functions/>
      <variables/>
    </memberdef>
  </namespace>
</doxygenlayout>
